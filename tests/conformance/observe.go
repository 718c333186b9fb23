// What a reconcile really changed, told by the server's own schemas and Kubernetes' own comparison.

package main

import (
	"context"
	"reflect"
	"strings"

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
	Created         bool     `json:"created,omitempty"`
	TemplateChanged bool     `json:"templateChanged,omitempty"`
	Added           []string `json:"added,omitempty"`
	Modified        []string `json:"modified,omitempty"`
	Removed         []string `json:"removed,omitempty"`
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
			changed.Created = true
		} else if reflect.DeepEqual(content(was), content(now)) {
			continue
		} else if err := cluster.compare(content(was), content(now), &changed); err != nil {
			return seen, err
		}
		seen.Changes = append(seen.Changes, changed)
	}
	return seen, nil
}

// content leaves out what the server and its controllers write by themselves.
func content(live *object) *object {
	copied := live.DeepCopy()
	delete(copied.Object, "status")
	for _, key := range []string{"managedFields", "resourceVersion", "generation"} {
		unstructured.RemoveNestedField(copied.Object, "metadata", key)
	}
	for _, key := range []string{"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"} {
		unstructured.RemoveNestedField(copied.Object, "metadata", "annotations", key)
	}
	return copied
}

func (cluster *connection) compare(before, after *object, changed *change) error {
	left, err := cluster.types.ObjectToTyped(before, typed.AllowDuplicates)
	if err != nil {
		return err
	}
	right, err := cluster.types.ObjectToTyped(after, typed.AllowDuplicates)
	if err != nil {
		return err
	}
	comparison, err := left.Compare(right)
	if err != nil {
		return err
	}
	changed.Added, changed.Modified, changed.Removed = leaves(comparison.Added), leaves(comparison.Modified), leaves(comparison.Removed)
	was, _, _ := unstructured.NestedMap(before.Object, "spec", "template")
	now, _, _ := unstructured.NestedMap(after.Object, "spec", "template")
	changed.TemplateChanged = !reflect.DeepEqual(was, now)
	return nil
}

func leaves(fields *fieldpath.Set) []string {
	var paths []string
	fields.Leaves().Iterate(func(path fieldpath.Path) { paths = append(paths, path.String()) })
	return paths
}
