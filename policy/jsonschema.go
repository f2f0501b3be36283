package policy

import (
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/picketmesh/picket/guardrails"
	"github.com/picketmesh/picket/guardrails/builtin"
	"github.com/picketmesh/picket/internal/yamlfile"
	"github.com/picketmesh/picket/jsonv"
)

// keywords is one JSON Schema.
type keywords = map[string]any

// JSONSchema returns a JSON Schema of a policy file, for editors. It knows keys and types;
// what depends on other entries, such as names, only [Load] can check.
func JSONSchema() []byte {
	text, paths := keywords{"type": "string"}, keywords{"type": []string{"string", "array"}, "items": keywords{"type": "string"}}
	forms := keywords{
		"text":        text,
		"paths":       paths,
		"schema":      keywords{"type": []string{"string", "object", "boolean"}},
		"verify":      keywords{"enum": []any{true, false, "required"}},
		"bindings":    keywords{"type": "object"},
		"claims":      keywords{"type": orEmpty("object"), "additionalProperties": keywords{"anyOf": []keywords{paths, describe(reflect.TypeFor[claimEntry]())}}},
		"toolGuards":  describeSeats(toolSeats),
		"agentGuards": describeSeats(guardrails.Seats),
	}
	for _, seat := range guardrails.Seats {
		forms[string(seat)+"Guard"] = describeSeat(seat)
	}
	forms["use-"+useCustom] = describeGuard(new(customSettings), "Runs the Go guard of this name.")
	for _, spec := range builtin.Specs {
		forms["use-"+spec.Use] = describeGuard(spec.New(), spec.Doc)
	}
	root := describe(reflect.TypeFor[file]())
	maps.Copy(root, keywords{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "Picket policy",
		"definitions": forms, "patternProperties": keywords{"^" + anchorPrefix: true},
	})
	schema := jsontext.Value(marshal(root))
	_ = schema.Indent(jsontext.WithIndent("  ")) // it is valid
	return append(schema, '\n')
}

func reference(form string) keywords { return keywords{"$ref": "#/definitions/" + form} }

func orEmpty(kind string) []string { return []string{kind, "null"} }

func describeSeats(seats []guardrails.Seat) keywords {
	lists := keywords{}
	for _, seat := range seats {
		lists[string(seat)] = keywords{"type": orEmpty("array"), "items": reference(string(seat) + "Guard")}
	}
	return keywords{"type": orEmpty("object"), "properties": lists, "additionalProperties": false}
}

// describeSeat chooses by `use`, so that an editor shows the mistakes of that guard alone.
func describeSeat(seat guardrails.Seat) keywords {
	uses := []string{useCustom}
	for _, spec := range builtin.Specs {
		if slices.Contains(spec.Seats, seat) {
			uses = append(uses, spec.Use)
		}
	}
	var choices []keywords
	for _, use := range uses {
		chosen := keywords{"required": []string{"use"}, "properties": keywords{"use": keywords{"const": use}}}
		choices = append(choices, keywords{"if": chosen, "then": reference("use-" + use)})
	}
	return keywords{"type": "object", "required": []string{"use"}, "properties": keywords{"use": keywords{"enum": uses}}, "allOf": choices}
}

func describeGuard(settings any, doc string) keywords {
	guard := describeFields(slices.Concat(commonKeys, yamlfile.Fields(reflect.TypeOf(settings).Elem())))
	guard["description"] = doc
	return guard
}

func describe(t reflect.Type) keywords {
	switch {
	case t == reflect.TypeFor[jsonv.Value]():
		return keywords{}
	case t.Kind() == reflect.String, reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return keywords{"type": "string"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.Struct:
		return describeFields(yamlfile.Fields(t))
	case reflect.Map:
		return keywords{"type": orEmpty("object"), "additionalProperties": describe(t.Elem())}
	case reflect.Slice:
		return keywords{"type": orEmpty("array"), "items": describe(t.Elem())}
	case reflect.Bool:
		return keywords{"type": "boolean"}
	case reflect.Float64:
		return keywords{"type": "number"}
	}
	return keywords{"type": "integer"}
}

func describeFields(fields []yamlfile.Field) keywords {
	properties, required := keywords{}, []string{}
	for _, field := range fields {
		var property keywords
		if form := field.Tag.Get("form"); form != "" {
			property = keywords{"allOf": []keywords{reference(form)}} // draft 7 ignores what stands beside a $ref
		} else {
			property = describe(field.Type)
		}
		property["description"] = field.Tag.Get("doc")
		if items, isList := property["items"].(keywords); isList && len(field.Enum) > 0 {
			items["enum"] = field.Enum
		} else if len(field.Enum) > 0 {
			property["enum"] = field.Enum
		}
		if least, err := strconv.Atoi(field.Tag.Get("min")); err == nil {
			property["minimum"] = least
		}
		if properties[field.Key] = property; field.Required {
			required = append(required, field.Key)
		}
	}
	return keywords{"type": orEmpty("object"), "properties": properties, "required": required, "additionalProperties": false}
}
