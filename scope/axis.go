// Package scope decides whether a call stays within the piece of work that its
// flow was opened for. A flow holds bindings, a call carries claims, and both
// are on named axes. The package does no I/O.
package scope

import (
	"path"
	"strings"
	"unicode"
)

// Match says how the values of an axis compare.
type Match string

// The ways to compare.
const (
	Exact Match = ""     // byte for byte
	Fold  Match = "fold" // ignoring letter case
	Path  Match = "path" // the bound folder and all below it
)

// Axis is one dimension of scope, such as the customer.
type Axis struct {
	Refines string // the axis that this one subdivides, if any
	Match   Match
}

// Axes holds a policy's axes by name. Refinement must have no cycle.
type Axes map[string]Axis

// covers reports whether one bound value admits one claimed value.
func (m Match) covers(bound, claimed string) bool {
	switch m {
	case Fold:
		return equalFold(bound, claimed)
	case Path:
		if !isAbsolute(claimed) {
			return false
		}
		bound, claimed = path.Clean(bound), path.Clean(claimed)
		return claimed == bound || strings.HasPrefix(claimed, strings.TrimSuffix(bound, "/")+"/")
	}
	return bound == claimed
}

// equalFold is strings.EqualFold, except that no other character stands in for an
// ASCII letter: the Kelvin sign folds to k, but names another record to most tools.
func equalFold(a, b string) bool {
	if !strings.EqualFold(a, b) {
		return false
	}
	others := []rune(b)
	for i, r := range []rune(a) {
		if (r > unicode.MaxASCII) != (others[i] > unicode.MaxASCII) {
			return false
		}
	}
	return true
}

// isAbsolute also rules out what some tools read as a separator or an end.
func isAbsolute(p string) bool { return path.IsAbs(p) && !strings.ContainsAny(p, "\\\x00") }
