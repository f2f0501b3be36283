package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/picketmesh/picket/jsonv"
)

// merge carries what the upstream changed, from base to next, into the entry at keys. What
// the user has changed too is left as it is. It returns a line for each change.
func (e *editor) merge(keys []string, base, next *node) (report []string) {
	mine := e.root.Walk(keys)
	switch {
	case same(base, next):
		return nil
	case len(members(base)) > 0 && len(members(next)) > 0 && (len(keys) == 2 || !same(mine, base) || e.isBlock(mine)):
		for _, member := range next.Items {
			report = append(report, e.merge(append(slices.Clip(keys), member.Key.Text), base.Get(member.Key.Text), member)...)
		}
		for _, member := range base.Items {
			if next.Get(member.Key.Text) == nil {
				report = append(report, e.merge(append(slices.Clip(keys), member.Key.Text), member, nil)...)
			}
		}
		return report
	}
	key, fate := keys[len(keys)-1], "applied"
	var lines []string
	if next != nil {
		lines = block(key, next)
	}
	switch {
	case e.root.Walk(keys[:2]) == nil:
		fate = "the tool is not in the file"
	case same(mine, next):
		fate = "as you have it already"
	case !same(mine, base):
		fate = "NOT applied: your edit is kept"
	case len(keys) == 3 && key == "read_only" && isTrue(next):
		fate = "NOT applied: only you can declare a tool read-only"
	case !e.set(keys, next, lines):
		fate = "NOT applied: it is written in { } or shared by an anchor, so change it by hand"
	}
	return describeChange(keys[2:], fate, base, next)
}

// describeChange never shortens a value, since its end may be what a reviewer must see.
func describeChange(keys []string, fate string, base, next *node) []string {
	path := make([]string, len(keys))
	for i, key := range keys {
		path[i] = quote(key)
	}
	lines := []string{fmt.Sprintf("%s (%s)", strings.Join(path, "."), fate)}
	if base != nil {
		lines = append(lines, "  - "+inline(base))
	}
	if next != nil {
		lines = append(lines, "  + "+inline(next))
	}
	if base == nil && len(keys) > 1 && keys[len(keys)-2] == "properties" && next.Is(jsonv.Object) {
		lines = append(lines, indent(hints(pair("properties", pair(keys[len(keys)-1], next))), 2)...)
	}
	return lines
}
