// One reconcile of a Kustomization, with the options that kustomize-controller passes.

package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/jsondiff"
	"github.com/fluxcd/pkg/ssa/utils"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type reconciling struct {
	Kubeconfig string `json:"kubeconfig"`
	Source     string `json:"source"`
	Revision   string `json:"revision"`
	// Each is "namespace/name".
	Kustomizations   []string `json:"kustomizations"`
	OverrideManagers []string `json:"overrideManagers"`
}

func (asked *reconciling) run() ([]observation, error) {
	cluster, err := connect(asked.Kubeconfig)
	if err != nil {
		return nil, err
	}
	observations := make([]observation, len(asked.Kustomizations))
	var group errgroup.Group
	group.SetLimit(4)
	for index, name := range asked.Kustomizations {
		group.Go(func() (err error) {
			observations[index], err = asked.reconcile(cluster, name)
			return err
		})
	}
	return observations, group.Wait()
}

func (asked *reconciling) reconcile(cluster *connection, name string) (observation, error) {
	kustomization, err := cluster.named(kustomizeGroup+"/v1", "Kustomization", name)
	if err != nil {
		return observation{}, err
	}
	objects, err := asked.desired(cluster, kustomization)
	if err != nil {
		return observation{}, err
	}
	if err := prepare(objects, kustomization); err != nil {
		return observation{}, err
	}
	options, err := asked.applyOptions(kustomization)
	if err != nil {
		return observation{}, err
	}
	manager := ssa.NewResourceManager(cluster, polling.NewStatusPoller(cluster, cluster.RESTMapper(), polling.Options{}), owner)
	return cluster.observe(objects, func() error {
		if suspended, _, _ := unstructured.NestedBool(kustomization.Object, "spec", "suspend"); suspended {
			return nil
		}
		changes, err := manager.ApplyAllStaged(context.Background(), objects, options)
		if apierrors.IsNotFound(err) {
			// Force has deleted an object, which the clean-up then failed to patch. The controller tries again.
			changes, err = manager.ApplyAllStaged(context.Background(), objects, options)
		}
		if err != nil {
			return err
		}
		return asked.recordStatus(cluster, kustomization, changes)
	})
}

// desired reads a lone objects.yaml as it is: a build takes far longer than a reconcile, and has tests of its own.
func (asked *reconciling) desired(cluster *connection, kustomization *object) ([]*object, error) {
	file, err := os.Open(filepath.Join(asked.Source, textAt(kustomization, "spec", "path"), "objects.yaml"))
	if err != nil {
		return build(cluster, asked.Source, "", kustomization)
	}
	defer file.Close()
	return utils.ReadObjects(file)
}

func (asked *reconciling) applyOptions(kustomization *object) (ssa.ApplyOptions, error) {
	options := ssa.DefaultApplyOptions()
	options.WaitInterval = 50 * time.Millisecond
	options.Force, _, _ = unstructured.NestedBool(kustomization.Object, "spec", "force")
	options.ExclusionSelector = map[string]string{kustomizeGroup + "/reconcile": "disabled", kustomizeGroup + "/ssa": "Ignore"}
	options.IfNotPresentSelector = map[string]string{kustomizeGroup + "/ssa": "IfNotPresent"}
	options.ForceSelector = map[string]string{kustomizeGroup + "/force": "enabled"}

	taken := []ssa.FieldManager{
		{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
		{Name: owner.Field, OperationType: metav1.ManagedFieldsOperationUpdate},
	}
	for _, name := range append([]string{"kubectl"}, asked.OverrideManagers...) {
		taken = append(taken,
			ssa.FieldManager{Name: name, OperationType: metav1.ManagedFieldsOperationApply},
			ssa.FieldManager{Name: name, OperationType: metav1.ManagedFieldsOperationUpdate})
	}
	options.Cleanup = ssa.ApplyCleanupOptions{
		Annotations:   []string{"kubectl.kubernetes.io/last-applied-configuration", kustomizeGroup + "/checksum", "fluxcd.io/sync-checksum"},
		Labels:        []string{"fluxcd.io/sync-gc-mark"},
		FieldManagers: taken,
		Exclusions:    map[string]string{kustomizeGroup + "/ssa": "Merge"},
	}
	var err error
	options.DriftIgnoreRules, err = ignoreRules(kustomization, "spec", "ignore")
	return options, err
}

func ignoreRules(source *object, path ...string) ([]jsondiff.IgnoreRule, error) {
	written, _, _ := unstructured.NestedSlice(source.Object, path...)
	text, err := json.Marshal(written)
	if err != nil {
		return nil, err
	}
	var parsed []struct {
		Paths  []string
		Target *jsondiff.Selector
	}
	if err := json.Unmarshal(text, &parsed); err != nil {
		return nil, err
	}
	var rules []jsondiff.IgnoreRule
	for _, rule := range parsed {
		rules = append(rules, jsondiff.IgnoreRule{Paths: rule.Paths, Selector: rule.Target})
	}
	return rules, nil
}

func (asked *reconciling) recordStatus(cluster *connection, kustomization *object, changes *ssa.ChangeSet) error {
	entries := []map[string]string{}
	for _, change := range changes.Entries {
		version := change.GroupVersion[strings.LastIndex(change.GroupVersion, "/")+1:]
		entries = append(entries, map[string]string{"id": change.ObjMetadata.String(), "v": version})
	}
	patch, err := json.Marshal(map[string]any{"status": map[string]any{
		"inventory":             map[string]any{"entries": entries},
		"lastAppliedRevision":   asked.Revision,
		"lastAttemptedRevision": asked.Revision,
		"observedGeneration":    kustomization.GetGeneration(),
	}})
	if err != nil {
		return err
	}
	return cluster.Status().Patch(context.Background(), kustomization, client.RawPatch(types.MergePatchType, patch),
		client.FieldOwner("gotk-kustomize-controller"))
}
