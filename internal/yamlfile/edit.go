package yamlfile

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/picketmesh/picket/jsonv"
)

// Set returns a file's content with the mapping that keys lead to set to value, which is
// YAML text. The last key is added if it is missing. Every other byte is kept, and so are the
// file's encoding and line endings. Mistakes in content or value are [Faults].
//
// The parser does not say where a value ends. So Set tries the ways that the file may be
// laid out, and takes the first edit that reads back as exactly the change that was asked for.
func Set(file string, content []byte, value string, keys ...string) ([]byte, error) {
	var faults Faults
	name := keys[len(keys)-1]
	root, next := Parse(file, content, &faults), Parse(name, []byte(value), &faults)
	if next != nil {
		Decode(next, &faults, new(map[string]*Node))
	}
	if err := faults.Err(); err != nil {
		return nil, err
	}
	value, _ = Text(name, []byte(value), &faults)
	if next.Kind == jsonv.Null {
		next, value = &Node{Kind: jsonv.Object, flow: true}, "{}"
	}
	holder, parent := root.Walk(keys[:len(keys)-2]), root.Walk(keys[:len(keys)-1])
	if parent == nil {
		return nil, errors.New(file + " no longer has " + strings.Join(keys[:len(keys)-1], "."))
	}
	codec := encodingOf(content)
	text, _ := codec.NewDecoder().String(string(content)) // it was parsed
	want := root.replaced(keys, next).JSON().AppendCanonical(nil)
	for _, e := range layout(text).edits(holder, parent, name, next, value) {
		if strings.Contains(text, "\r\n") {
			e.text = strings.ReplaceAll(e.text, "\n", "\r\n")
		}
		edited := text[:e.from] + e.text + text[e.to:]
		var misread Faults
		if got := Parse(file, []byte(edited), &misread); len(misread) == 0 && bytes.Equal(got.JSON().AppendCanonical(nil), want) {
			return codec.NewEncoder().Bytes([]byte(edited))
		}
	}
	faults.Add(parent.At(name), "%s cannot be changed here without changing more, as when an anchor shares it; edit the file itself", name)
	return nil, faults
}

// Excerpt returns the mapping that keys lead to as YAML text for [Set]: as it is written,
// with its comments, if that can stand alone. It is empty if there is no such mapping.
func Excerpt(file string, content []byte, keys ...string) string {
	var faults Faults
	n := Parse(file, content, &faults).Walk(keys)
	if !n.Is(jsonv.Object) {
		return ""
	}
	var excerpt strings.Builder
	if text, _ := Text(file, content, &faults); !n.flow && n.Line > n.Key.Line {
		l := layout(text)
		for line := range strings.Lines(text[l.offset(Position{Line: n.Key.Line + 1, Column: 1}):l.blockEnd(n.Key)] + "\n") {
			excerpt.WriteString(line[min(indentOf(line), n.Column-1):])
		}
		if alone := Parse(file, []byte(excerpt.String()), &faults); alone.JSON().String() == n.JSON().String() {
			return excerpt.String()
		}
		excerpt.Reset()
	}
	for _, member := range n.Items {
		plain := Parse(file, []byte("k: "+member.Text), &faults).Get("k")
		if member.Kind == jsonv.String && plain.Is(jsonv.String) && plain.Text == member.Text {
			excerpt.WriteString(member.Key.Text + ": " + member.Text + "\n")
		} else {
			excerpt.WriteString(member.Key.Text + ": " + member.JSON().String() + "\n")
		}
	}
	return excerpt.String()
}

func (n *Node) replaced(keys []string, value *Node) *Node {
	if len(keys) > 1 {
		value = n.Get(keys[0]).replaced(keys[1:], value)
	}
	changed := n.With(keys[0], value)
	changed.Kind = jsonv.Object // it may have been empty
	return changed
}

// SaveLike is the reverse of [Text]: it gives text the encoding and line endings of original.
func SaveLike(original []byte, text string) ([]byte, error) {
	codec := encodingOf(original)
	if was, _ := codec.NewDecoder().Bytes(original); bytes.Contains(was, []byte("\r\n")) { // it replaces, and never fails
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return codec.NewEncoder().Bytes([]byte(text))
}

func encodingOf(content []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(content, []byte{0xFF, 0xFE}):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(content, []byte{0xFE, 0xFF}):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case bytes.HasPrefix(content, []byte("\uFEFF")):
		return unicode.UTF8BOM
	}
	return encoding.Nop
}

// layout is a file's text with its own line endings.
type layout string

type edit struct {
	from, to int
	text     string
}

// afterKey matches a key and its colon, and then an alias or a null if one is its value.
var afterKey = regexp.MustCompile(`^[^:\n]*:((?:[ \t]*(\*[^\s,\]}]+|null|~))?)`)

// edits returns ways to give parent, a member of holder, a new value under name.
func (l layout) edits(holder, parent *Node, name string, next *Node, value string) (edits []edit) {
	const mostBraces = 16
	value = strings.Trim(value, "\n")
	inline, quoted := " "+string(next.AppendJSON(nil)), string(jsonv.AppendQuote(nil, name))+":"
	under := func(column int) string { // the value, for a key in this column
		if next.flow && !strings.ContainsAny(value, "\n#") {
			return " " + value
		}
		return indented(value, column+1)
	}
	if old := parent.Get(name); old != nil {
		colon, end, _ := l.value(old.Key)
		text := inline
		if !parent.flow {
			text = under(old.Key.Column)
			if lineEnd := l.lineEnd(colon); text[0] == '\n' && strings.HasPrefix(strings.TrimSpace(string(l[colon:lineEnd])), "#") {
				edits = append(edits, edit{lineEnd, l.blockEnd(old.Key), text})
			}
		}
		if !old.flow && !parent.flow {
			edits = append(edits, edit{colon, l.blockEnd(old.Key), text})
		}
		edits = append(edits, edit{colon, end, text})
		for to := colon; old.flow && len(edits) < mostBraces && strings.Contains(string(l[to:]), "}"); {
			to += strings.Index(string(l[to:]), "}") + 1
			edits = append(edits, edit{colon, to, text})
		}
	}
	colon, end, alias := l.value(parent.Key)
	brace := l.offset(parent.Position)
	brace += strings.Index(string(l[brace:]), "{") + 1
	switch {
	case alias != "":
		edits = append(edits, edit{colon, end, " {<<: " + alias + ", " + quoted + inline + "}"})
	case parent.Kind == jsonv.Null && holder.flow:
		edits = append(edits, edit{colon, end, " {" + quoted + inline + "}"})
	case parent.Kind == jsonv.Null:
		column := parent.Key.Column + 2
		edits = append(edits, edit{colon, l.lineEnd(end), string(l[end:l.lineEnd(end)]) + indented(name+":", column-1) + under(column)})
	case parent.flow:
		edits = append(edits, edit{brace, brace, quoted + inline + strings.Repeat(", ", min(len(parent.Items), 1))})
	default:
		end, column := l.blockEnd(parent.Key), l.innerColumn(parent.Key)
		edits = append(edits, edit{end, end, indented(name+":", column-1) + under(column)})
	}
	return edits
}

// indented starts each line of text on a new line, after so many spaces.
func indented(text string, spaces int) string {
	var out strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		if out.WriteString("\n"); line != "" {
			out.WriteString(strings.Repeat(" ", spaces) + line)
		}
	}
	return out.String()
}

func (l layout) offset(p Position) int {
	at := Start(p.File)
	for i, r := range l {
		if at == p {
			return i
		}
		at.advance(r)
	}
	return len(l)
}

// value returns the offsets past a key's colon, and past the alias or null that may follow it.
func (l layout) value(key *Node) (colon, end int, alias string) {
	start := l.offset(key.Position)
	parts := afterKey.FindStringSubmatch(string(l[start:]))
	if parts == nil {
		return start, start, ""
	}
	if end = start + len(parts[0]); strings.HasPrefix(parts[2], "*") {
		alias = parts[2]
	}
	return end - len(parts[1]), end, alias
}

func (l layout) lineEnd(from int) int {
	if length := strings.IndexAny(string(l[from:]), "\r\n"); length >= 0 {
		return from + length
	}
	return len(l)
}

// blockEnd returns the end of the last line that is indented under a key.
func (l layout) blockEnd(key *Node) int {
	end := l.lineEnd(l.offset(key.Position))
	next := end
	for line := range strings.Lines(string(l[end:])) {
		if text := strings.TrimSpace(line); text != "" && indentOf(line) >= key.Column {
			end = l.lineEnd(next)
		} else if text != "" && text[0] != '#' {
			break
		}
		next += len(line)
	}
	return end
}

// innerColumn returns the column of the keys under a key.
func (l layout) innerColumn(key *Node) int {
	for line := range strings.Lines(string(l[l.lineEnd(l.offset(key.Position)):])) {
		if text := strings.TrimSpace(line); text != "" && text[0] != '#' {
			return indentOf(line) + 1
		}
	}
	return key.Column + 2
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
