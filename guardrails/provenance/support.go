package provenance

import (
	"bytes"
	"index/suffixarray"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picketmesh/picket/guardrails"
	"github.com/picketmesh/picket/jsonv"
)

// support is what the evidence says of a draft's claims.
type support struct {
	met    map[fact]bool // holds only the facts that a claim asks for
	places []int         // those that claims may have been rounded to
	dates  bool          // whether a claim is a date or a time

	phrases int    // how many the claims have
	words   []byte // all text of the evidence, if they have any
	index   *suffixarray.Index

	reader reader
}

// Past manyPhrases, an index costs less than a search for each.
const manyPhrases = 256

func newSupport(claims []claim, target *guardrails.Target) *support {
	s := &support{met: make(map[fact]bool, len(claims))}
	s.reader.visit = s.meetMention
	for _, c := range claims {
		s.phrases += len(c.phrases)
		for _, f := range c.facts {
			s.met[f], s.dates = false, s.dates || f.kind == date || f.kind == clock
			if f.places != 0 && !slices.Contains(s.places, f.places) {
				s.places = append(s.places, f.places)
			}
		}
	}
	if s.phrases > 0 {
		size := len(target.Task)
		for _, call := range target.Evidence {
			size += len(call.Result.Raw())
		}
		s.words = make([]byte, 0, size)
	}
	return s
}

func (s *support) supports(c claim) bool {
	return slices.ContainsFunc(c.facts, func(f fact) bool { return s.met[f] }) ||
		len(c.phrases) > 0 && !slices.ContainsFunc(c.phrases, s.lacks)
}

func (s *support) lacks(phrase []byte) bool {
	if s.phrases <= manyPhrases {
		return !bytes.Contains(s.words, phrase)
	}
	if s.index == nil {
		s.index = suffixarray.New(s.words)
	}
	return len(s.index.Lookup(phrase, 1)) == 0
}

func (s *support) readValue(v jsonv.Value, embedding int) {
	switch v.Kind() {
	case jsonv.Number:
		text := v.String()
		s.keepWords(text)
		s.meetNumber(jsonNumber(text), text[0] == '-')
		s.meetUnixTime(text)
	case jsonv.String:
		if inner, ok := embedded(v, embedding); ok {
			s.readValue(inner, embedding+1)
			return
		}
		s.readText(v.Text())
	case jsonv.Bool, jsonv.Null:
		s.keepWords(v.String())
	case jsonv.Array:
		count := 0
		for element := range v.Elements() {
			s.readValue(element, embedding)
			count++
		}
		s.meet(integer(count))
	case jsonv.Object:
		s.readObject(v, embedding)
	}
}

func (s *support) readObject(v jsonv.Value, embedding int) {
	count, keyedByID := 0, true
	for key, member := range v.Members() {
		spelled := key.TextBytes()
		if isData(string(spelled)) {
			s.readText(string(spelled))
		} else {
			s.keepWords(string(spelled))
			keyedByID = false
		}
		if member.Kind() == jsonv.Number && (bytes.HasSuffix(spelled, []byte("_cents")) || bytes.HasSuffix(spelled, []byte("Cents"))) {
			s.meet(jsonNumber(member.String()).shifted(-2).exact())
		}
		s.readValue(member, embedding)
		count++
	}
	if keyedByID && count > 0 {
		s.meet(integer(count))
	}
}

func (s *support) readText(text string) {
	text = plain(text)
	s.keepWords(text)
	s.reader.read(text)
}

// keepWords leaves two spaces between texts, so that no phrase spans them.
func (s *support) keepWords(text string) {
	if s.phrases > 0 {
		s.words = appendWords(s.words, text)
	}
}

func (s *support) meet(f fact) {
	if met, wanted := s.met[f]; wanted && !met {
		s.met[f] = true
	}
}

func (s *support) meetMention(m mention) {
	text := s.reader.text
	for _, f := range m.readings {
		switch f.kind {
		case number:
			s.meetNumber(f.exact(), strings.HasSuffix(strings.TrimSuffix(text[:m.start], "$"), "-"))
		case date:
			s.meetDate(f.n)
		case clock:
			s.meetClock(f.n)
		default:
			s.meet(f)
		}
	}
	if !m.isID {
		return
	}
	// An id is often cited by its digits alone. A short run would match by chance, as $100 would in C-100.
	for run := range strings.FieldsFuncSeq(text[m.start:m.end], func(r rune) bool { return r < '0' || r > '9' }) {
		if len(run) >= 4 {
			s.meet(decimal(run, ""))
		}
	}
}

func (s *support) meetNumber(f fact, isNegative bool) {
	if s.meet(f); isNegative {
		s.meet(f.negated())
	}
	for _, places := range s.places {
		if rounded, ok := f.rounded(places); ok {
			s.meet(rounded)
		}
	}
}

// meetDate also meets each way to say less of it: March 4, March 2026, the 4th and 2026.
func (s *support) meetDate(yyyymmdd int) {
	for _, n := range []int{yyyymmdd, yyyymmdd % 10000, yyyymmdd / 100 * 100, yyyymmdd % 100} {
		s.meet(fact{kind: date, n: n})
	}
	if year := yyyymmdd / 10000; year > 0 {
		s.meet(integer(year))
	}
}

func (s *support) meetClock(hhmmss int) {
	s.meet(fact{kind: clock, n: hhmmss})
	s.meet(fact{kind: clock, n: hhmmss/100*100 + anySecond})
}

// meetUnixTime reads seconds or milliseconds since 1970, in UTC.
func (s *support) meetUnixTime(digits string) {
	if !s.dates || len(digits) != 10 && len(digits) != 13 || countDigits(digits) != len(digits) {
		return
	}
	seconds, _ := strconv.ParseInt(digits[:10], 10, 64)
	t := time.Unix(seconds, 0).UTC()
	s.meetDate(t.Year()*10000 + int(t.Month())*100 + t.Day())
	s.meetClock(t.Hour()*10000 + t.Minute()*100 + t.Second())
}
