package scan

import (
	"regexp"
	"slices"

	"github.com/picketmesh/picket/guardrails"
	"github.com/picketmesh/picket/guardrails/scan/internal/detect"
	"github.com/picketmesh/picket/guardrails/scan/internal/reveal"
	"github.com/picketmesh/picket/jsonv"
)

// objection is the finding that stops a scan.
type objection struct {
	what  string
	path  jsonv.Path // from the inside out
	inKey bool
	stuck bool // it was to be masked, and could not be
}

func (o *objection) under(step jsonv.Step) *objection {
	o.path = append(o.path, step)
	return o
}

// shownSteps keeps a message within what a record holds.
const shownSteps = 8

func (o *objection) refusal(seat guardrails.Seat, s *scanner) error {
	slices.Reverse(o.path)
	path := o.path[:min(len(o.path), shownSteps)]
	for i, step := range path {
		if !step.Each && !s.mayShow(step.Key) {
			path[i].Key = "*"
		}
	}
	where := ""
	switch {
	case o.inKey && len(path) > 0:
		where = " in a key of " + path.String()
	case o.inKey:
		where = " in a key"
	case len(path) > 0:
		where = " in " + path.String()
	}
	switch {
	case o.stuck:
		return guardrails.Refuse("The %s holds %s%s, which cannot be masked in place.", seat, o.what, where)
	case seat == guardrails.SeatInput:
		return guardrails.Refuse("The input holds %s%s. Leave it out.", o.what, where)
	}
	return guardrails.Refuse("The %s holds %s%s.", seat, o.what, where)
}

// fieldName has too few digits to be an id.
var fieldName = regexp.MustCompile(`^[A-Za-z_][A-Za-z_-]*(?:\d{1,3}[A-Za-z_-]*)?$`)

// mayShow reports whether a key, which is the caller's data, is safe to record.
func (s *scanner) mayShow(key string) bool {
	if len(key) > 32 || !fieldName.MatchString(key) {
		return false
	}
	var reader reveal.Reader
	for _, search := range []reveal.Search{s.search, auditor.search} {
		if reader.Reset(search, len(key)); len(reader.Find([]byte(key), detect.Label{}, 0)) > 0 {
			return false
		}
	}
	return true
}
