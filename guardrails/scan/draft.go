package scan

import (
	"unsafe"

	"github.com/picketmesh/picket/guardrails/scan/internal/detect"
	"github.com/picketmesh/picket/guardrails/scan/internal/reveal"
	"github.com/picketmesh/picket/jsonv"
)

const quotedMask = `"` + detect.Mask + `"`

// draft is a text and the changes to make to it. Changes are made to the bytes as
// written, so that escapes beside a mask stay as they were, at any depth of quoting.
type draft struct {
	text    []byte
	splices []splice // in order
}

type splice struct {
	start, end int
	with       string
}

// inside returns a string as written, without its quotes.
func inside(v jsonv.Value) []byte {
	raw := v.Raw()
	return raw[1 : len(raw)-1]
}

// offset returns where part, which is a slice of the text, starts in it.
func (d *draft) offset(part []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(part))) - uintptr(unsafe.Pointer(unsafe.SliceData(d.text))))
}

// replace puts JSON text in the place of v.
func (d *draft) replace(v jsonv.Value, with string) {
	start := d.offset(v.Raw())
	d.splices = append(d.splices, splice{start, start + len(v.Raw()), with})
}

// spliceString carries changes to a string's text over to its inside as written.
func (d *draft) spliceString(v jsonv.Value, splices []splice) {
	offset, origin := d.offset(inside(v)), reveal.Quoted(inside(v))
	for _, s := range splices {
		start, end := origin.Span(s.start, s.end)
		if s.with != detect.Mask {
			quoted := jsonv.AppendQuote(nil, s.with)
			s.with = string(quoted[1 : len(quoted)-1])
		}
		d.splices = append(d.splices, splice{offset + start, offset + end, s.with})
	}
}

func (d *draft) apply() []byte {
	changed, copied := make([]byte, 0, len(d.text)+len(d.splices)*len(quotedMask)), 0
	for _, s := range d.splices {
		changed = append(append(changed, d.text[copied:max(copied, s.start)]...), s.with...)
		copied = max(copied, s.end)
	}
	return append(changed, d.text[copied:]...)
}
