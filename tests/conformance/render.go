// From a source directory to the objects that kustomize-controller applies.

package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"github.com/fluxcd/pkg/kustomize"
	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

type object = unstructured.Unstructured

const kustomizeGroup = "kustomize.toolkit.fluxcd.io"

var owner = ssa.Owner{Field: "kustomize-controller", Group: kustomizeGroup}

type substitution struct {
	Text      string            `json:"text"`
	Variables map[string]string `json:"variables"`
	Strict    bool              `json:"strict"`
}

// substitute gives nil for a text that Flux refuses.
func substitute(cases []substitution) []*string {
	results := make([]*string, len(cases))
	for index, each := range cases {
		text, err := envsubst.Eval(each.Text, func(name string) (string, bool) {
			value, isSet := each.Variables[name]
			return value, isSet || !each.Strict
		})
		if err == nil {
			results[index] = &text
		}
	}
	return results
}

// A rendering needs no server: Cluster holds the ConfigMaps and Secrets to substitute from.
type rendering struct {
	Source        string    `json:"source"`
	Ignore        string    `json:"ignore"`
	Kustomization *object   `json:"kustomization"`
	Cluster       []*object `json:"cluster"`
}

type rendered struct {
	Objects []*object `json:"objects"`
	Error   string    `json:"error,omitempty"`
}

func (asked *rendering) run() rendered {
	cluster := fake.NewClientBuilder()
	for _, each := range asked.Cluster {
		cluster.WithObjects(each)
	}
	objects, err := build(cluster.Build(), asked.Source, asked.Ignore, asked.Kustomization)
	if err == nil {
		err = prepare(objects, asked.Kustomization)
	}
	if err != nil {
		return rendered{Error: err.Error()}
	}
	return rendered{Objects: objects}
}

// copyArtifact copies what source-controller would archive.
func copyArtifact(source, ignore, root string) error {
	domain := strings.Split(source, string(filepath.Separator))
	patterns, err := sourceignore.LoadIgnorePatterns(source, domain)
	if err != nil {
		return err
	}
	patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(ignore), domain)...)
	excluded := sourceignore.NewDefaultMatcher(nil, domain)
	if len(patterns) > 0 {
		excluded = sourceignore.NewMatcher(append(sourceignore.VCSPatterns(domain), patterns...))
	}
	return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || excluded.Match(strings.Split(path, string(filepath.Separator)), false) {
			return err
		}
		target := filepath.Join(root, strings.TrimPrefix(path, source))
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		return os.WriteFile(target, content, 0o600)
	})
}

func build(cluster client.Client, source, ignore string, kustomization *object) ([]*object, error) {
	root, err := os.MkdirTemp("", "conformance")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	if err := copyArtifact(source, ignore, root); err != nil {
		return nil, err
	}
	directory := filepath.Join(root, filepath.Clean("/"+textAt(kustomization, "spec", "path")))
	if _, err := kustomize.NewGenerator(root, *kustomization).WriteFile(directory); err != nil {
		return nil, err
	}
	built, err := kustomize.SecureBuild(root, directory, false)
	if err != nil {
		return nil, err
	}
	_, substitutes, _ := unstructured.NestedMap(kustomization.Object, "spec", "postBuild")
	always := textAt(kustomization, "spec", "postBuild", "substituteStrategy") == "Always"
	for _, resource := range built.Resources() {
		if resource.GetName() == "" || resource.GetKind() == "" || resource.GetApiVersion() == "" {
			return nil, fmt.Errorf("%s lacks apiVersion, kind or name", resource.CurId())
		}
		if !substitutes {
			continue
		}
		options := []kustomize.SubstituteOption{kustomize.SubstituteWithStrict(true), kustomize.SubstituteWithAlways(always)}
		if _, err := kustomize.SubstituteVariables(context.Background(), cluster, *kustomization, resource, options...); err != nil {
			return nil, err
		}
	}
	text, err := built.AsYaml()
	if err != nil {
		return nil, err
	}
	return utils.ReadObjects(bytes.NewReader(text))
}

// prepare does what the controller does between building and applying.
func prepare(objects []*object, kustomization *object) error {
	ssa.NewResourceManager(nil, nil, owner).SetOwnerLabels(objects, kustomization.GetName(), kustomization.GetNamespace())
	if err := normalize.UnstructuredList(objects); err != nil {
		return err
	}
	labels, _, _ := unstructured.NestedStringMap(kustomization.Object, "spec", "commonMetadata", "labels")
	annotations, _, _ := unstructured.NestedStringMap(kustomization.Object, "spec", "commonMetadata", "annotations")
	utils.SetCommonMetadata(objects, labels, annotations)
	for _, each := range objects {
		utils.RemoveCABundleFromCRD(each)
		// There are no keys to decrypt with, so only the shape of decryption is imitated.
		delete(each.Object, "sops")
	}
	return nil
}

func textAt(source *object, path ...string) string {
	text, _, _ := unstructured.NestedString(source.Object, path...)
	return text
}
