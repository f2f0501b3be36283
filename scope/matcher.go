package scope

import (
	"math/big"
	"path"
	"strings"
	"unicode"

	"github.com/picketmesh/picket/jsonv"
)

// matcher is a binding made ready for many values, each judged in time linear in its length.
type matcher struct {
	match     Match
	low, high *big.Int // of a range
	first     string   // most bindings are one value, and need no map
	others    map[string]bool
	longest   int
}

func (b Binding) matcher(match Match) matcher {
	m := matcher{match: match}
	if only, ok := b.Only(); ok {
		m.first = match.key(only.Text())
		m.longest = len(m.first)
	} else if b.value.Kind() == jsonv.Object {
		m.low, m.high = b.bounds()
	} else {
		m.others = map[string]bool{}
		for member := range b.value.Elements() {
			key := match.key(member.Text())
			m.others[key], m.longest = true, max(m.longest, len(key))
		}
	}
	return m
}

func (m *matcher) has(key string) bool { return key != "" && (key == m.first || m.others[key]) }

func (m *matcher) admits(id string) bool {
	if m.low != nil && m.high != nil {
		n := integer(id)
		return n != nil && m.low.Cmp(n) <= 0 && n.Cmp(m.high) <= 0
	}
	key := m.match.key(id)
	if m.match == Path {
		for end := range min(len(key), m.longest+1) { // each folder above it
			if key[end] == '/' && m.has(key[:max(end, 1)]) {
				return true
			}
		}
	}
	return m.has(key)
}

// key returns the text that values which compare equal share, or "" for one that equals nothing.
func (m Match) key(value string) string {
	switch {
	case m == Fold:
		return strings.Map(fold, value)
	case m != Path:
		return value
	case isAbsolute(value):
		return path.Clean(value)
	}
	return ""
}

// fold picks one of a letter's cases. No other character stands in for an ASCII letter:
// the Kelvin sign folds to k, but names another record to most tools.
func fold(r rune) rune {
	least := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		if (other > unicode.MaxASCII) == (r > unicode.MaxASCII) {
			least = min(least, other)
		}
	}
	return least
}

// isAbsolute also rules out what some tools read as a separator or an end.
func isAbsolute(p string) bool { return path.IsAbs(p) && !strings.ContainsAny(p, "\\\x00") }
