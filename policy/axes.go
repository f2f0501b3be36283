package policy

import (
	"slices"
	"strings"

	"github.com/picketmesh/picket/scope"
)

func (l *loader) compileAxes() {
	for name, entry := range l.written.Axes {
		l.Axes[name] = scope.Axis{Match: scope.Match(strings.TrimPrefix(entry.Match, "exact"))}
	}
	for _, name := range names(l.written.Axes) {
		entry := l.written.Axes[name]
		switch {
		case entry.Refines == "" || !l.checkAxis(entry.Refines, entry.At("refines")):
		case entry.Refines == name || slices.Contains(l.ancestors(entry.Refines), name):
			l.faults.Add(entry.At("refines"), "%s refines itself by way of %s; remove one refines from the circle", name, entry.Refines)
		default:
			l.Axes[name] = scope.Axis{Refines: entry.Refines, Match: l.Axes[name].Match}
		}
	}
}

func (l *loader) checkAxis(name string, at Position) bool {
	_, declared := l.Axes[name]
	if !declared {
		l.unknown(at, "axis", name, names(l.Axes), "axes")
	}
	return declared
}

func (l *loader) ancestors(axis string) (all []string) {
	for parent := l.Axes[axis].Refines; parent != ""; parent = l.Axes[parent].Refines {
		all = append(all, parent)
	}
	return all
}
