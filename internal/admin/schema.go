package admin

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/spelling"
)

// NewRegistry returns a registry of schemas, in which each type has a name of its own.
func NewRegistry() huma.Registry {
	taken := map[string]reflect.Type{}
	registry := huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		name := huma.DefaultSchemaNamer(t, hint)
		for taken[name] != nil && taken[name] != t {
			name += "_"
		}
		taken[name] = t
		return name
	})
	registry.RegisterTypeAlias(reflect.TypeFor[policy.Layer](), reflect.TypeFor[policySettings]())
	registry.RegisterTypeAlias(reflect.TypeFor[define.Headers](), reflect.TypeFor[Properties]())
	return registry
}

// policySettings stands for a policy.Layer in the schemas.
type policySettings struct{}

// TransformSchema lists each setting with its help. It lets any name and value pass: checkSettings has better errors.
func (policySettings) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	s.Description = "Settings by name. A value is a string, a number or a boolean in a request, and a string in an answer."
	s.Properties, s.AdditionalProperties = map[string]*huma.Schema{}, true
	for _, group := range policy.Groups {
		for _, setting := range group.Settings {
			s.Properties[setting.Name] = &huma.Schema{Description: setting.Help + " It must be " + setting.Allowed() + "."}
		}
	}
	return s
}

// check says whether a definition is right in itself, and blames the field that is not.
func check[T any](kind define.KindOf[T], value T) error {
	if err := kind.Check(value); err != nil {
		return Invalid(define.FieldOf(err), "%v", err)
	}
	return nil
}

// checkSettings returns the settings in a field of the request in their canonical form.
func checkSettings(field string, given policy.Layer) (layer policy.Layer, err error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if err := layer.Set(name, given[name]); errors.Is(err, policy.ErrUnknown) {
			return nil, unknownSetting(field+"."+name, name)
		} else if err != nil {
			return nil, Invalid(field+"."+name, "%v", err)
		}
	}
	return layer, nil
}

func unknownSetting(field, name string) error {
	if nearest := spelling.Suggest(name, policy.Names()); nearest != "" {
		e := Invalid(field, "there is no such setting; did you mean %q?", nearest)
		e.Nearest = nearest
		return e
	}
	return Invalid(field, "there is no such setting; there are %s", strings.Join(policy.Names(), ", "))
}
