package jsonv

import (
	"bytes"
	"cmp"
	"slices"
)

// Edit replaces one value or key found inside another value.
type Edit struct {
	Old Value
	New []byte // JSON text
}

// Replace returns v with the edits made and every other byte kept. An edit inside
// another is dropped. It fails if the result is not strict JSON, as when two keys
// become the same.
func (v Value) Replace(edits ...Edit) (Value, error) {
	if len(edits) == 0 {
		return v, nil
	}
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Compare(a.Old.at, b.Old.at) })
	whole := v.doc.nodes[v.at]
	text, copied := make([]byte, 0, whole.end-whole.start), whole.start
	for _, edit := range edits {
		if old := v.doc.nodes[edit.Old.at]; old.start >= copied {
			text = append(append(text, v.doc.text[copied:old.start]...), edit.New...)
			copied = old.end
		}
	}
	return Parse(append(text, v.doc.text[copied:whole.end]...))
}

// With returns the object v with one more member, and every other byte kept.
// An absent v counts as empty. It fails if the key is there already.
func (v Value) With(key string, member Value) (Value, error) {
	text := []byte("{")
	if v.Len() > 0 {
		text = append(bytes.Clone(v.Raw()[:len(v.Raw())-1]), ',')
	}
	text = append(AppendQuote(text, key), ':')
	return Parse(append(append(text, member.Raw()...), '}'))
}

// AppendCanonical appends a form that is the same for values that differ only
// in white space, key order or escapes. Numbers keep their digits.
func (v Value) AppendCanonical(dst []byte) []byte {
	switch v.Kind() {
	case String:
		if bytes.IndexByte(v.Raw(), '\\') >= 0 {
			return AppendQuote(dst, v.Text())
		}
	case Array:
		dst = append(dst, '[')
		for element := range v.Elements() {
			dst = append(element.AppendCanonical(dst), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), ']')
	case Object:
		type member struct {
			name []byte
			at   uint32
		}
		members := make([]member, 0, 8)
		for key := range v.Members() {
			members = append(members, member{key.TextBytes(), key.at})
		}
		slices.SortFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
		dst = append(dst, '{')
		for _, m := range members {
			dst = append(Value{v.doc, m.at}.AppendCanonical(dst), ':')
			dst = append(Value{v.doc, m.at + 1}.AppendCanonical(dst), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), '}')
	}
	return append(dst, v.Raw()...)
}
