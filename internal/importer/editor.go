package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/picketmesh/picket/internal/yamlfile"
	"github.com/picketmesh/picket/jsonv"
)

// editor changes members of a YAML file by whole lines, and keeps all other lines as they are.
type editor struct {
	file     string
	original []byte
	lines    []string
	root     *node // as it is written
	want     *node // as it should read after the splices
	splices  []splice
}

// splice replaces lines[from:to].
type splice struct {
	from, to, column int
	lines            []string
}

func newEditor(file string, content []byte) (*editor, error) {
	var faults yamlfile.Faults
	e := &editor{file: file, original: content, root: yamlfile.Parse(file, content, &faults)}
	if err := faults.Err(); err != nil {
		return nil, err
	}
	whole, _ := yamlfile.Text(file, content, &faults)
	e.lines, e.want = strings.Split(strings.TrimSuffix(whole, "\n"), "\n"), clone(e.root)
	return e, nil
}

func clone(n *node) *node {
	copied := *n
	copied.Items = make([]*node, len(n.Items))
	for i, item := range n.Items {
		copied.Items[i] = clone(item)
	}
	return &copied
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// extent returns the lines that a member's key and value take.
func (e *editor) extent(member *node) (from, to int) {
	if member.Key == nil {
		return 0, len(e.lines)
	}
	from, to = member.Key.Line-1, member.Key.Line
	for i := to; i < len(e.lines); i++ {
		rest, depth := strings.TrimSpace(e.lines[i]), indentOf(e.lines[i])
		if rest != "" && (depth >= member.Key.Column || depth == member.Key.Column-1 && strings.HasPrefix(rest, "- ")) {
			to = i + 1
		} else if rest != "" && rest[0] != '#' {
			break
		}
	}
	return from, to
}

var opensBlock = regexp.MustCompile(`^\s*("(\\.|[^"])*"|[^#:]*):\s*(#.*)?$`)

// isBlock reports whether a mapping has its keys on lines of their own, under no anchor.
func (e *editor) isBlock(n *node) bool {
	return len(members(n)) > 0 && !strings.HasPrefix(strings.TrimSpace(e.lines[n.Line-1]), "{") &&
		(n.Key == nil || opensBlock.MatchString(e.lines[n.Key.Line-1]))
}

// set gives the member at keys a new value, written as lines, or removes it if value is nil.
// It reports whether the file's layout allows that. Comments in the old value move above the new.
func (e *editor) set(keys []string, value *node, lines []string) bool {
	path, key := keys[:len(keys)-1], keys[len(keys)-1]
	for depth := range keys {
		if !e.isBlock(e.root.Walk(keys[:depth])) {
			return false
		}
	}
	parent := e.root.Walk(path)
	first, end := e.extent(parent)
	s := splice{from: end, to: end, column: parent.Column - 1}
	if old := parent.Get(key); old != nil {
		if s.from, s.to = e.extent(old); s.from < first || s.to > end || old.Key.Column != parent.Column {
			return false // it came by a merge key
		}
		var written yaml.Node
		if yaml.Unmarshal([]byte(strings.Join(e.lines[s.from:s.to], "\n")), &written) != nil || !collect(&written, &s.lines) {
			return false
		}
	}
	s.lines = indent(append(s.lines, lines...), s.column)
	e.splices = append(e.splices, s)
	put(e.want.Walk(path), key, value)
	return true
}

// collect gathers comments, and reports whether there is no anchor that others may rely on.
func collect(n *yaml.Node, comments *[]string) bool {
	for line := range strings.Lines(n.HeadComment + "\n" + n.LineComment + "\n" + n.FootComment) {
		if line = strings.TrimSpace(line); line != "" && line != upstreamsClaim {
			*comments = append(*comments, line)
		}
	}
	return n.Anchor == "" && !slices.ContainsFunc(n.Content, func(inner *yaml.Node) bool { return !collect(inner, comments) })
}

// content returns the edited file, and false unless it reads back as exactly what was set.
func (e *editor) content() ([]byte, bool) {
	if len(e.splices) == 0 {
		return e.original, true
	}
	slices.SortStableFunc(e.splices, func(a, b splice) int { return cmp.Or(a.from-b.from, a.to-b.to, b.column-a.column) })
	var lines []string
	done := 0
	for _, s := range e.splices {
		lines, done = append(append(lines, e.lines[min(done, s.from):s.from]...), s.lines...), s.to
	}
	edited, err := yamlfile.SaveLike(e.original, strings.Join(append(lines, e.lines[done:]...), "\n")+"\n")
	if err != nil {
		return nil, false
	}
	var faults yamlfile.Faults
	got := yamlfile.Parse(e.file, edited, &faults)
	return edited, len(faults) == 0 && got.Is(jsonv.Object) && same(got, e.want)
}
