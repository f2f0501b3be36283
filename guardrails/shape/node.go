package shape

import (
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/picketmesh/picket/jsonv"
)

// node is one subschema, split so that a value's structure is checked on its own bytes.
// The library needs values decoded, so it is given only what is left, in rest.
type node struct {
	schema *jsonschema.Schema
	rest   *jsonschema.Schema // the keywords that the walk leaves; nil if there are none
	opaque bool               // the walk leaves all of them

	kinds    kindSet // zero: any
	integral bool    // a number must be an integer
	texts    map[string]bool
	fields   map[string]*node
	folded   map[string]string // a field's name, by its folded form
	patterns map[jsonschema.Regexp]*node
	others   *node // additionalProperties
	closed   bool  // additionalProperties: false
	items    *node
	tuple    []*node // other schemas for elements

	all, anyOf, oneOf []*node // all is allOf and $ref
	conditional       []*node
	peers             []*node // every node that may apply to the same value, this one included
}

type kindSet uint8

func (s kindSet) has(kind jsonv.Kind) bool { return s&(1<<kind) != 0 }

type graph struct {
	nodes    map[*jsonschema.Schema]*node
	declared map[string]bool
	dynamic  bool
}

func (g *graph) add(s *jsonschema.Schema) *node {
	if s == nil || g.nodes[s] != nil {
		return g.nodes[s]
	}
	n := &node{schema: s}
	g.nodes[s] = n
	if len(s.Properties) > 0 {
		n.fields, n.folded = make(map[string]*node, len(s.Properties)), make(map[string]string, len(s.Properties))
	}
	for name, field := range s.Properties {
		n.fields[name], n.folded[string(fold([]byte(name)))], g.declared[name] = g.add(field), name, true
	}
	for _, name := range s.Required {
		if g.declared[name] = true; n.folded == nil {
			n.folded = map[string]string{}
		}
		n.folded[string(fold([]byte(name)))] = name
	}
	if len(s.PatternProperties) > 0 {
		n.patterns = map[jsonschema.Regexp]*node{}
	}
	for pattern, member := range s.PatternProperties {
		n.patterns[pattern] = g.add(member)
	}
	others, _ := s.AdditionalProperties.(*jsonschema.Schema)
	items, _ := s.Items.(*jsonschema.Schema)
	tuple, _ := s.Items.([]*jsonschema.Schema)
	more, _ := s.AdditionalItems.(*jsonschema.Schema)
	if others == nil {
		others = s.UnevaluatedProperties
	}
	if items == nil {
		items = s.Items2020
	}
	n.others, n.closed, n.items = g.add(others), s.AdditionalProperties == false, g.add(items)
	n.tuple = slices.Concat(g.each(tuple...), g.each(s.PrefixItems...), g.each(more, s.Contains, s.UnevaluatedItems))
	n.all, n.anyOf, n.oneOf = append(g.each(s.Ref), g.each(s.AllOf...)...), g.each(s.AnyOf...), g.each(s.OneOf...)
	n.conditional = g.each(s.If, s.Then, s.Else, s.Not, s.RecursiveRef)
	for _, dependent := range s.DependentSchemas {
		n.conditional = append(n.conditional, g.add(dependent))
	}
	for _, dependency := range s.Dependencies {
		dependent, _ := dependency.(*jsonschema.Schema)
		n.conditional = append(n.conditional, g.each(dependent)...)
	}
	if s.DynamicRef != nil {
		n.conditional = append(n.conditional, g.add(s.DynamicRef.Ref))
	}
	g.dynamic = g.dynamic || s.DynamicRef != nil || s.RecursiveRef != nil
	n.opaque = s.UnevaluatedProperties != nil || s.UnevaluatedItems != nil || len(tuple)+len(s.PrefixItems) > 0 ||
		s.Ref != nil && s.DraftVersion < 2019 && (s.Const != nil || s.If != nil || s.Contains != nil || s.PropertyNames != nil)
	return n
}

func (g *graph) each(schemas ...*jsonschema.Schema) (nodes []*node) {
	for _, s := range schemas {
		if s != nil {
			nodes = append(nodes, g.add(s))
		}
	}
	return nodes
}

func (g *graph) finish() error {
	for _, n := range g.nodes {
		n.opaque = n.opaque || g.dynamic // a dynamic reference depends on the whole way to it
		n.split()
		n.peers = []*node{n}
		for i := 0; i < len(n.peers); i++ {
			peer := n.peers[i]
			next := slices.Concat(peer.all, peer.anyOf, peer.oneOf, peer.conditional)
			if slices.Contains(next, n) {
				return &Error{Problem: "a $ref leads back to itself without entering a field or an element; remove it"}
			}
			n.peers = union(n.peers, next)
		}
	}
	return nil
}

// split takes the keywords that the walk checks. Whatever it does not know stays in rest.
func (n *node) split() {
	rest := *n.schema
	if rest.Types != nil {
		names := rest.Types.ToStrings()
		n.integral = slices.Contains(names, "integer") && !slices.Contains(names, "number")
		for kind := jsonv.Null; kind <= jsonv.Object; kind++ {
			if slices.Contains(names, kind.String()) || kind == jsonv.Number && n.integral {
				n.kinds |= 1 << kind
			}
		}
	}
	if n.opaque {
		n.rest = n.schema
		return
	}
	if rest.Enum != nil && !slices.ContainsFunc(rest.Enum.Values, func(v any) bool { _, text := v.(string); return !text }) {
		n.texts = map[string]bool{}
		for _, value := range rest.Enum.Values {
			n.texts[value.(string)] = true
		}
		rest.Enum = nil
	}
	rest.Types, rest.Required, rest.Properties, rest.PatternProperties, rest.AdditionalProperties = nil, nil, nil, nil, nil
	rest.Items, rest.Items2020, rest.AdditionalItems, rest.MinItems, rest.MaxItems = nil, nil, nil, nil, nil
	rest.Ref, rest.AllOf, rest.AnyOf, rest.OneOf = nil, nil, nil, nil
	keywords := reflect.ValueOf(&rest).Elem()
	for _, i := range assertions {
		if !keywords.Field(i).IsZero() {
			left := rest
			n.rest = &left
			return
		}
	}
}

// assertions are the fields of the library's schema that can refuse a value.
var assertions = func() (indexes []int) {
	inert := strings.Fields("DraftVersion Location ID Anchor RecursiveAnchor DynamicAnchor Title Description Default Comment ReadOnly WriteOnly Examples Deprecated")
	for field := range reflect.TypeFor[jsonschema.Schema]().Fields() {
		if field.IsExported() && !slices.Contains(inert, field.Name) {
			indexes = append(indexes, field.Index[0])
		}
	}
	return indexes
}()

// describes reports whether the node says anything of a member with this key.
func (n *node) describes(key string) bool {
	for pattern := range n.patterns {
		if pattern.MatchString(key) {
			return true
		}
	}
	return n.fields[key] != nil
}

// membersOf appends the nodes that may apply to a member of an object that nodes apply to.
func membersOf(dst, nodes []*node, key []byte) []*node {
	for _, n := range nodes {
		field := n.fields[string(key)]
		if field == nil {
			field = n.others
		}
		if field != nil {
			dst = union(dst, field.peers)
		}
		for pattern, member := range n.patterns {
			if pattern.MatchString(string(key)) {
				dst = union(dst, member.peers)
			}
		}
	}
	return dst
}

// elementsOf is membersOf for the elements of an array.
func elementsOf(dst, nodes []*node) []*node {
	for _, n := range nodes {
		if n.items != nil {
			dst = union(dst, n.items.peers)
		}
		for _, element := range n.tuple {
			dst = union(dst, element.peers)
		}
	}
	return dst
}

func union(set, more []*node) []*node {
	for _, n := range more {
		if !slices.Contains(set, n) {
			set = append(set, n)
		}
	}
	return set
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// within returns the node's own part of the schema's source.
func (n *node) within(source jsonv.Value) jsonv.Value {
	pointer, ok := strings.CutPrefix(n.schema.Location, location+"#")
	if !ok {
		return jsonv.Value{}
	}
	for _, token := range strings.Split(pointer, "/")[1:] {
		token, _ = url.PathUnescape(token) // the library escaped it
		source = child(source, unescapePointer.Replace(token))
	}
	return source
}

// child returns a member by its key, or an element by its index.
func child(v jsonv.Value, token string) jsonv.Value {
	index, _ := strconv.Atoi(token)
	for element := range v.Elements() {
		if index--; index < 0 {
			return element
		}
	}
	return v.Get(token)
}
