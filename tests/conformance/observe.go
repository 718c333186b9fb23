// What a reconcile really changed, told by the server's own schemas and Kubernetes' own comparison.

package main

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/openapi"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

type connection struct {
	client.Client
	types managedfields.TypeConverter
}

// Reading the schemas is slow, so a connection is kept. Install CRDs before the first request.
var connections = map[string]*connection{}

func connect(kubeconfig string) (*connection, error) {
	if known := connections[kubeconfig]; known != nil {
		return known, nil
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	cluster := &connection{}
	if cluster.Client, err = client.New(config, client.Options{}); err != nil {
		return nil, err
	}
	schemas := discovery.NewDiscoveryClientForConfigOrDie(config).OpenAPIV3()
	if cluster.types, err = openapi.NewTypeConverter(schemas, false); err != nil {
		return nil, err
	}
	connections[kubeconfig] = cluster
	return cluster, nil
}

func (cluster *connection) named(apiVersion, kind, qualified string) (*object, error) {
	namespace, name, _ := strings.Cut(qualified, "/")
	found := &object{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
	return found, cluster.Get(context.Background(), client.ObjectKey{Namespace: namespace, Name: name}, found)
}

// live gives nil for each object that does not exist.
func (cluster *connection) live(objects []*object) ([]*object, error) {
	found := make([]*object, len(objects))
	for index, each := range objects {
		live, err := cluster.named(each.GetAPIVersion(), each.GetKind(), each.GetNamespace()+"/"+each.GetName())
		if err == nil {
			found[index] = live
		} else if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	return found, nil
}

type observation struct {
	// Why the reconcile failed.
	Error   string   `json:"error,omitempty"`
	Changes []change `json:"changes,omitempty"`
}

// A change to one object. Fields are written as the API server writes them in conflicts.
type change struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// It was absent, or was deleted first.
	Created bool `json:"created,omitempty"`
	// The pod template changed, or the workload was created, and nothing holds its rollout back.
	PodsRestart bool `json:"podsRestart,omitempty"`
	// Fields of the manifest that were absent.
	Restored []string `json:"restored,omitempty"`
	// Fields of the manifest that had another value.
	Reverted []string `json:"reverted,omitempty"`
	// Fields outside the manifest that were deleted or reset.
	Removed []string `json:"removed,omitempty"`
	// The last key of each list whose items changed places.
	Reordered []string `json:"reordered,omitempty"`
}

func (cluster *connection) observe(objects []*object, reconcile func() error) (observation, error) {
	// Applying sorts its slice in place.
	objects = append([]*object(nil), objects...)
	var seen observation
	before, err := cluster.live(objects)
	if err != nil {
		return seen, err
	}
	if err := reconcile(); err != nil {
		seen.Error = err.Error()
	}
	after, err := cluster.live(objects)
	if err != nil {
		return seen, err
	}
	for index, now := range after {
		if now == nil {
			continue
		}
		changed := change{Kind: now.GetKind(), Name: now.GetName()}
		if was := before[index]; was == nil || was.GetUID() != now.GetUID() {
			changed.Created, changed.PodsRestart = true, now.GetAPIVersion() == "apps/v1"
		} else if reflect.DeepEqual(content(was), content(now)) {
			continue
		} else if err := cluster.compare(was, now, objects[index], &changed); err != nil {
			return seen, err
		}
		seen.Changes = append(seen.Changes, changed)
	}
	return seen, nil
}

// content leaves out what the server and its controllers write by themselves.
func content(live *object) *object {
	copied := live.DeepCopy()
	maps.DeleteFunc(copied.Object, func(key string, value any) bool { return key == "status" || value == nil })
	for _, key := range []string{"managedFields", "resourceVersion", "generation"} {
		unstructured.RemoveNestedField(copied.Object, "metadata", key)
	}
	for _, key := range []string{"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"} {
		unstructured.RemoveNestedField(copied.Object, "metadata", "annotations", key)
	}
	return copied
}

func (cluster *connection) compare(before, after, manifest *object, changed *change) error {
	// A default that nobody owns only follows the field that caused it.
	owned := &fieldpath.Set{}
	for _, entry := range before.GetManagedFields() {
		fields, err := ssa.FieldsToSet(*entry.FieldsV1)
		if err != nil {
			return err
		}
		owned = owned.Union(&fields)
	}
	before, after = content(before), content(after)
	var values [3]*typed.TypedValue
	for index, each := range []*object{before, after, manifest} {
		var err error
		if values[index], err = cluster.types.ObjectToTyped(each, typed.AllowDuplicates); err != nil {
			return err
		}
	}
	comparison, err := values[0].Compare(values[1])
	if err != nil {
		return err
	}
	inManifest, err := values[2].ToFieldSet()
	if err != nil {
		return err
	}
	// An empty list is no member of a field set, yet Flux applies it.
	if rules, found, _ := unstructured.NestedSlice(manifest.Object, "rules"); found && len(rules) == 0 {
		inManifest.Insert(fieldpath.MakePathOrDie("rules"))
	}
	altered := comparison.Modified.Union(comparison.Removed).Leaves()
	changed.Restored = paths(comparison.Added.Leaves().Intersection(inManifest))
	changed.Reverted = paths(altered.Intersection(inManifest))
	changed.Removed = paths(altered.Difference(inManifest).Intersection(owned))
	changed.Reordered = reordered("", before.Object, after.Object)

	was, _, _ := unstructured.NestedMap(before.Object, "spec", "template")
	now, _, _ := unstructured.NestedMap(after.Object, "spec", "template")
	paused, _, _ := unstructured.NestedBool(after.Object, "spec", "paused")
	isHeld := paused || textAt(after, "spec", "updateStrategy", "type") == "OnDelete"
	changed.PodsRestart = after.GetAPIVersion() == "apps/v1" && !isHeld && !reflect.DeepEqual(was, now)
	return nil
}

func paths(fields *fieldpath.Set) []string {
	var found []string
	fields.Iterate(func(path fieldpath.Path) { found = append(found, path.String()) })
	return found
}

// reordered finds what the comparison of field sets cannot see.
func reordered(key string, before, after any) []string {
	var found []string
	switch was := before.(type) {
	case map[string]any:
		now, _ := after.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(was)) {
			found = append(found, reordered(name, was[name], now[name])...)
		}
	case []any:
		now, _ := after.([]any)
		var positions []int
		for _, item := range was {
			isSame := func(other any) bool { return identity(other) == identity(item) }
			if position := slices.IndexFunc(now, isSame); position >= 0 {
				positions = append(positions, position)
				found = append(found, reordered(key, item, now[position])...)
			}
		}
		if !slices.IsSorted(positions) {
			found = append(found, key)
		}
	}
	return found
}

func identity(item any) string {
	fields, _ := item.(map[string]any)
	for _, key := range []string{"mountPath", "containerPort", "port", "name"} {
		if value, found := fields[key]; found {
			return fmt.Sprint(value)
		}
	}
	return fmt.Sprint(item)
}
