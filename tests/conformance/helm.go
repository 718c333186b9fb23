// One pass of helm-controller's drift correction over a release's manifest.

package main

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/fluxcd/pkg/ssa/jsondiff"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const helmManager = "helm-controller"

type correcting struct {
	Kubeconfig string `json:"kubeconfig"`
	// "namespace/name" of a HelmRelease whose Helm release has the same name and namespace.
	HelmRelease string `json:"helmRelease"`
	Manifest    string `json:"manifest"`
}

func (asked *correcting) run() (observation, error) {
	cluster, err := connect(asked.Kubeconfig)
	if err != nil {
		return observation{}, err
	}
	release, err := cluster.named("helm.toolkit.fluxcd.io/v2", "HelmRelease", asked.HelmRelease)
	if err != nil {
		return observation{}, err
	}
	objects, err := utils.ReadObjects(strings.NewReader(asked.Manifest))
	if err != nil {
		return observation{}, err
	}
	utils.SetCommonMetadata(objects, map[string]string{"app.kubernetes.io/managed-by": "Helm"},
		map[string]string{"meta.helm.sh/release-name": release.GetName(), "meta.helm.sh/release-namespace": release.GetNamespace()})
	for _, each := range objects {
		each.SetNamespace(release.GetNamespace())
	}
	if err := normalize.UnstructuredList(objects); err != nil {
		return observation{}, err
	}
	return cluster.observe(objects, func() error {
		if textAt(release, "spec", "driftDetection", "mode") != "enabled" {
			return nil
		}
		return correct(cluster, release, objects)
	})
}

func correct(cluster *connection, release *object, objects []*object) error {
	ctx := context.Background()
	rules, err := ignoreRules(release, "spec", "driftDetection", "ignore")
	if err != nil {
		return err
	}
	diffs, err := jsondiff.UnstructuredList(ctx, cluster, objects, jsondiff.FieldOwner(helmManager), jsondiff.IgnoreRules(rules),
		jsondiff.ExclusionSelector{"helm.toolkit.fluxcd.io/driftDetection": "disabled"}, jsondiff.Rationalize(true))
	for _, diff := range diffs {
		if err != nil {
			break
		}
		switch diff.Type {
		case jsondiff.DiffTypeCreate:
			err = cluster.Create(ctx, diff.DesiredObject, client.FieldOwner(helmManager))
		case jsondiff.DiffTypeUpdate:
			var patch []byte
			if patch, err = json.Marshal(diff.Patch); err == nil {
				err = cluster.Patch(ctx, diff.DesiredObject, client.RawPatch(types.JSONPatchType, patch), client.FieldOwner(helmManager))
			}
		}
	}
	return err
}
