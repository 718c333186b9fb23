// The shape of Kubernetes' built-in kinds, as rules/kubernetes-types.json holds it.

package main

import (
	"reflect"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
)

type typeTable struct {
	// From "apiVersion/Kind" to a key of Types.
	Kinds   map[string]string           `json:"kinds"`
	Types   map[string]map[string]field `json:"types"`
	merging *schema.Schema
}

type field struct {
	// A key of Types, or "quantity" or "any". Empty for other scalars.
	Of string `json:"of,omitempty"`
	// "list" or "map", when the field holds several.
	In     string `json:"in,omitempty"`
	Atomic bool   `json:"atomic,omitempty"`
	// What identifies an item of a list that is not atomic. A set has none.
	Keys []string `json:"keys,omitempty"`
	// A zero value survives Go's JSON encoding.
	KeepsZero bool `json:"keepsZero,omitempty"`
	// What Go's JSON encoding writes when the field is absent.
	Absent any `json:"absent,omitempty"`
	// "string", "number" or "boolean", for a scalar that takes only that.
	Is string `json:"is,omitempty"`
}

var stableVersion = regexp.MustCompile(`^v\d+$`)

func describeTypes() (*typeTable, error) {
	table := &typeTable{Kinds: map[string]string{}, Types: map[string]map[string]field{}}
	converter := applyconfigurations.NewTypeConverter(scheme.Scheme)
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		sample := reflect.New(goType).Interface().(runtime.Object)
		if _, isStored := sample.(metav1.Object); !isStored || !stableVersion.MatchString(kind.Version) {
			continue
		}
		sample.GetObjectKind().SetGroupVersionKind(kind)
		merged, err := converter.ObjectToTyped(sample)
		if err != nil {
			// Reviews and other requests that are never stored have no merge schema.
			continue
		}
		table.merging = merged.Schema()
		name := table.addStruct(goType, merged.TypeRef())
		table.Kinds[kind.GroupVersion().String()+"/"+kind.Kind] = name
	}
	return table, nil
}

func (table *typeTable) addStruct(goType reflect.Type, reference schema.TypeRef) string {
	path := strings.Split(goType.PkgPath(), "/")
	name := strings.Join(append(path[len(path)-2:], goType.Name()), ".")
	if table.Types[name] == nil {
		table.Types[name] = map[string]field{}
		atom, _ := table.merging.Resolve(reference)
		table.addFields(table.Types[name], goType, atom.Map)
	}
	return name
}

func (table *typeTable) addFields(fields map[string]field, goType reflect.Type, merging *schema.Map) {
	_, isKind := goType.FieldByName("TypeMeta")
	for member := range goType.Fields() {
		name, options, _ := strings.Cut(member.Tag.Get("json"), ",")
		if name == "" && member.Anonymous {
			table.addFields(fields, member.Type, merging)
			continue
		}
		if merged, found := merging.FindField(name); found && !(isKind && name == "status") {
			fields[name] = table.describe(member.Type, options, merged.Type)
		}
	}
}

func (table *typeTable) describe(goType reflect.Type, options string, reference schema.TypeRef) field {
	var described field
	omitsEmpty := strings.Contains(options, "omitempty")
	atom, _ := table.merging.Resolve(reference)
	described.KeepsZero = !omitsEmpty || goType.Kind() == reflect.Pointer || goType.Kind() == reflect.Struct
	switch {
	case goType.Kind() == reflect.Pointer:
		goType = goType.Elem()
	case described.KeepsZero && !strings.Contains(options, "omitzero"):
		described.Absent = zeroValue(goType)
	}
	switch {
	case atom.List != nil && goType.Kind() == reflect.Slice:
		described.In, described.Keys = "list", atom.List.Keys
		described.Atomic = atom.List.ElementRelationship == schema.Atomic
		goType, reference = goType.Elem(), atom.List.ElementType
	case atom.Map != nil:
		described.Atomic = atom.Map.ElementRelationship == schema.Atomic
		if goType.Kind() == reflect.Map {
			described.In = "map"
			goType, reference = goType.Elem(), atom.Map.ElementType
		}
	}
	element, _ := table.merging.Resolve(reference)
	switch {
	case goType == reflect.TypeFor[resource.Quantity]():
		described.Of = "quantity"
	case goType.Kind() == reflect.Struct && element.Map != nil && len(element.Map.Fields) > 0:
		described.Of = table.addStruct(goType, reference)
	case goType == reflect.TypeFor[runtime.RawExtension]() || goType.Kind() == reflect.Map:
		described.Of = "any"
	case goType.Kind() == reflect.Struct && element.Scalar == nil:
		described.Of = "any"
	default:
		described.Is = scalarType(goType)
	}
	return described
}

func scalarType(goType reflect.Type) string {
	switch goType.Kind() {
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "boolean"
	case reflect.Int32, reflect.Int64, reflect.Float64:
		return "number"
	}
	return ""
}

func zeroValue(goType reflect.Type) any {
	switch goType {
	case reflect.TypeFor[intstr.IntOrString]():
		return 0
	case reflect.TypeFor[resource.Quantity]():
		return "0"
	case reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.MicroTime](), reflect.TypeFor[runtime.RawExtension]():
		return nil
	}
	switch goType.Kind() {
	case reflect.Struct:
		return map[string]any{}
	case reflect.Slice, reflect.Map:
		return nil
	}
	return reflect.Zero(goType).Interface()
}
