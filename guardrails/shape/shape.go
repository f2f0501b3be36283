// Package shape checks values against a JSON Schema: tools' inputs at the door, and
// results and answers as the `schema` guard.
package shape

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/picketmesh/picket/jsonv"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	source    jsonv.Value
	root      *node
	spellings []*node         // what says how top-level keys are spelled
	declared  map[string]bool // every field name, at any depth: the keys that a record may hold
}

// Error is a mistake in a schema.
type Error struct {
	At      []string // the keys and indexes that lead to it, as far as they are known
	Problem string
}

func (e *Error) Error() string {
	if len(e.At) == 0 {
		return e.Problem
	}
	return "at " + strings.Join(e.At, ".") + ": " + e.Problem
}

const (
	base     = "picket:///"
	location = base + "schema"
)

// Compile compiles a schema, as draft 2020-12 unless its $schema names another. A $ref
// may point only into the schema itself. The error is an [*Error].
func Compile(source jsonv.Value) (*Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location, source.Any()); err != nil {
		return nil, mistake(err)
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, mistake(err)
	}
	g := graph{nodes: map[*jsonschema.Schema]*node{}, declared: map[string]bool{}}
	root := g.add(compiled)
	if err := g.finish(); err != nil {
		return nil, err
	}
	return &Schema{source: source, root: root, spellings: root.peers, declared: g.declared}, nil
}

func mistake(err error) *Error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return &Error{Problem: fmt.Sprintf("it refers to %s, and nothing outside a schema is loaded; copy that part under $defs", strings.TrimPrefix(load.URL, base))}
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if cause, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			for len(cause.Causes) > 0 {
				cause = slices.MinFunc(cause.Causes, deepestFirst)
			}
			return &Error{At: cause.InstanceLocation, Problem: cause.ErrorKind.LocalizedString(english)}
		}
	}
	return &Error{Problem: strings.ReplaceAll(err.Error(), location, "")}
}

func deepestFirst(a, b *jsonschema.ValidationError) int {
	if deeper := len(b.InstanceLocation) - len(a.InstanceLocation); deeper != 0 {
		return deeper
	}
	return slices.Compare(a.InstanceLocation, b.InstanceLocation)
}

// JSON returns the schema as it was given.
func (s *Schema) JSON() jsonv.Value { return s.source }

// Has reports whether a value may have this path. It is false only where the schema
// declares properties and the path takes none of them.
func (s *Schema) Has(path jsonv.Path) bool {
	_, _, lacks := s.Lacks(path)
	return !lacks
}

// Lacks returns the key at which a path leaves the schema, and the fields declared there.
func (s *Schema) Lacks(path jsonv.Path) (key string, declared []string, lacks bool) {
	here := s.root.peers
	for _, step := range path {
		if step.Each {
			here = elementsOf(nil, here)
			continue
		}
		if !slices.ContainsFunc(here, func(n *node) bool { return n.describes(step.Key) }) {
			for _, n := range here {
				// An empty list of properties is a tool without arguments, unless others are invited.
				open := n.others != nil || n.schema.AdditionalProperties == true
				lacks = lacks || len(n.fields) > 0 || n.schema.Properties != nil && !open
				for name := range n.fields {
					declared = append(declared, name)
				}
			}
			slices.Sort(declared)
			return step.Key, slices.Compact(declared), lacks
		}
		here = membersOf(nil, here, []byte(step.Key))
	}
	return "", nil, false
}

// Spelling returns a schema that also refuses other spellings of the keys on these paths,
// as it does for declared fields. They are the fields that claims and guards read, which a
// loose schema may not declare.
func (s *Schema) Spelling(paths []jsonv.Path) *Schema {
	spelled := *s
	for _, path := range paths {
		if !s.declares(path) {
			spelled.spellings = append(slices.Clip(spelled.spellings), chain(path))
		}
	}
	return &spelled
}

func (s *Schema) declares(path jsonv.Path) bool {
	here := s.root.peers
	for _, step := range path {
		switch {
		case step.Each:
			here = elementsOf(nil, here)
		case slices.ContainsFunc(here, func(n *node) bool { return n.fields[step.Key] != nil }):
			here = membersOf(nil, here, []byte(step.Key))
		default:
			return false
		}
	}
	return true
}

// IsInteger reports whether a top-level field takes an integer and no string.
func (s *Schema) IsInteger(field string) bool {
	var kinds kindSet
	for _, n := range membersOf(nil, s.root.peers, []byte(field)) {
		kinds |= n.kinds
	}
	return kinds.has(jsonv.Number) && !kinds.has(jsonv.String)
}

// Required returns the top-level fields that every value must have.
func (s *Schema) Required() []string {
	var names []string
	var collect func(n *node)
	collect = func(n *node) {
		names = append(names, n.schema.Required...)
		for _, part := range n.all {
			collect(part)
		}
	}
	collect(s.root)
	slices.Sort(names)
	return slices.Compact(names)
}

// Without returns the schema as it is offered to a model: with these top-level fields
// taken out of `properties` and `required`, also behind $ref and allOf.
func (s *Schema) Without(fields ...string) jsonv.Value {
	if len(fields) == 0 {
		return s.source
	}
	var edits []jsonv.Edit
	for _, n := range s.root.peers {
		part := n.within(s.source)
		if properties := part.Get("properties"); properties.Kind() == jsonv.Object {
			var kept []string
			for key, member := range properties.Members() {
				if !slices.Contains(fields, key.Text()) {
					kept = append(kept, key.String()+":"+member.String())
				}
			}
			edits = append(edits, jsonv.Edit{Old: properties, New: []byte("{" + strings.Join(kept, ",") + "}")})
		}
		if required := part.Get("required"); required.Kind() == jsonv.Array {
			var kept []string
			for name := range required.Elements() {
				if !slices.Contains(fields, name.Text()) {
					kept = append(kept, name.String())
				}
			}
			edits = append(edits, jsonv.Edit{Old: required, New: []byte("[" + strings.Join(kept, ",") + "]")})
		}
	}
	offered, _ := s.source.Replace(edits...) // taking members out leaves strict JSON
	return offered
}
