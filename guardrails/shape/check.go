package shape

import (
	"bytes"
	"errors"
	"math/big"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/picketmesh/picket/guardrails"
	"github.com/picketmesh/picket/internal/clip"
	"github.com/picketmesh/picket/jsonv"
)

// Check returns nil if v fits the schema and has no key that differs only by case from a
// sibling or from a declared field. The refusal's Message holds nothing of v but the names
// of declared fields; its Detail may quote v.
func (s *Schema) Check(v jsonv.Value) *guardrails.Refusal {
	if clash := findClash(s.spellings, v); clash != nil {
		return s.refusal([]problem{*clash})
	}
	var w walk
	if w.fits(s.root, v) {
		return nil
	}
	return s.refusal(w.problems)
}

// walk checks one value. It stops once it has as many problems as a refusal tells.
type walk struct {
	problems []problem
	trials   int // how many anyOf and oneOf branches it is inside; these keep no problems
	parts    int // how many $ref and allOf parts it has entered
	known    map[pair]bool
}

type pair struct {
	node  *node
	value jsonv.Value
}

func (w *walk) done() bool { return w.trials > 0 || len(w.problems) >= mostProblems }

// fail notes a broken rule, and returns false.
func (w *walk) fail(rule jsonschema.ErrorKind) bool {
	if !w.done() {
		w.problems = append(w.problems, problem{rule: rule})
	}
	return false
}

func (w *walk) fits(n *node, v jsonv.Value) bool {
	if n.opaque {
		return w.fitsRest(n, v)
	}
	if !n.takes(v) {
		return w.fail(&kind.Type{Got: v.Kind().String(), Want: n.schema.Types.ToStrings()})
	}
	if n.texts != nil && (v.Kind() != jsonv.String || !n.texts[string(v.TextBytes())]) {
		return w.fail(&kind.Enum{Want: n.schema.Enum.Values})
	}
	switch v.Kind() {
	case jsonv.Object:
		if !w.fitsObject(n, v) {
			return false
		}
	case jsonv.Array:
		if !w.fitsArray(n, v) {
			return false
		}
	}
	for _, part := range n.all {
		if !w.fitsPart(part, v) {
			return false
		}
	}
	return (n.anyOf == nil || w.fitsSome(n.anyOf, v, false)) &&
		(n.oneOf == nil || w.fitsSome(n.oneOf, v, true)) &&
		(n.rest == nil || w.fitsRest(n, v))
}

func (n *node) takes(v jsonv.Value) bool {
	if n.integral && v.Kind() == jsonv.Number && bytes.ContainsAny(v.Raw(), ".eE") {
		number, ok := new(big.Rat).SetString(v.String())
		return ok && number.IsInt()
	}
	return n.kinds == 0 || n.kinds.has(v.Kind())
}

func (w *walk) fitsObject(n *node, v jsonv.Value) bool {
	ok := true
	for _, name := range n.schema.Required {
		if v.Get(name).IsZero() {
			ok = w.fail(&kind.Required{Missing: []string{name}})
		}
	}
	if n.fields == nil && n.patterns == nil && n.others == nil && !n.closed {
		return ok
	}
	for key, member := range v.Members() {
		if !ok && w.done() {
			break
		}
		name, before := key.TextBytes(), len(w.problems)
		field := n.fields[string(name)]
		described, fits := field != nil, field == nil || w.fits(field, member)
		for pattern, matched := range n.patterns {
			if pattern.MatchString(string(name)) {
				described, fits = true, fits && w.fits(matched, member)
			}
		}
		switch {
		case described:
		case n.closed:
			ok = w.fail(&kind.AdditionalProperties{Properties: []string{clip.To(string(name), longestKey)}})
		case n.others != nil:
			fits = w.fits(n.others, member)
		}
		if !fits {
			ok = w.under(before, step{key: string(name), index: -1})
		}
	}
	return ok
}

func (w *walk) fitsArray(n *node, v jsonv.Value) bool {
	if least := n.schema.MinItems; least != nil && v.Len() < *least {
		return w.fail(&kind.MinItems{Got: v.Len(), Want: *least})
	}
	if most := n.schema.MaxItems; most != nil && v.Len() > *most {
		return w.fail(&kind.MaxItems{Got: v.Len(), Want: *most})
	}
	ok, index := true, 0
	for element := range v.Elements() {
		if n.items == nil || !ok && w.done() {
			break
		}
		if before := len(w.problems); !w.fits(n.items, element) {
			ok = w.under(before, step{index: index})
		}
		index++
	}
	return ok
}

// under places the problems found since before below one more step, and returns false.
func (w *walk) under(before int, s step) bool {
	for i := before; i < len(w.problems); i++ {
		w.problems[i].at = slices.Insert(w.problems[i].at, 0, s)
	}
	return false
}

func (w *walk) fitsSome(branches []*node, v jsonv.Value, onlyOne bool) bool {
	fitting := 0
	for _, branch := range branches {
		if w.try(branch, v) {
			if fitting++; !onlyOne {
				break
			}
		}
	}
	if fitting == 1 || w.done() {
		return fitting == 1
	}
	// Where only one branch takes this type, as in "X or null", its problems say more.
	likely := slices.DeleteFunc(slices.Clone(branches), func(n *node) bool { return !n.takes(v) })
	switch {
	case len(likely) == 1:
		return w.fits(likely[0], v)
	case onlyOne:
		return w.fail(&kind.OneOf{Subschemas: make([]int, fitting)})
	}
	return w.fail(&kind.AnyOf{})
}

func (w *walk) try(n *node, v jsonv.Value) bool {
	w.trials++
	fits := w.fits(n, v)
	w.trials--
	return fits
}

// fitsPart remembers its costly answers. A recursive schema can reach one value by many
// ways, which would take time exponential in the value's depth.
func (w *walk) fitsPart(n *node, v jsonv.Value) bool {
	const costly = 16
	if fits, known := w.known[pair{n, v}]; known && (fits || w.done()) {
		return fits
	}
	w.parts++
	before := w.parts
	fits := w.fits(n, v)
	if w.parts-before > costly {
		if w.known == nil {
			w.known = map[pair]bool{}
		}
		w.known[pair{n, v}] = fits
	}
	return fits
}

func (w *walk) fitsRest(n *node, v jsonv.Value) bool {
	err := n.rest.Validate(v.Any())
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		w.collect(invalid, v)
	}
	return err == nil
}

func (w *walk) collect(invalid *jsonschema.ValidationError, v jsonv.Value) {
	if w.done() {
		return
	}
	switch invalid.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range invalid.Causes {
			w.collect(cause, v)
		}
	default:
		w.problems = append(w.problems, problem{at: locate(v, invalid.InstanceLocation), rule: invalid.ErrorKind})
	}
}
