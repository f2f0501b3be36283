package enforcer

import (
	"context"
	"maps"
	"slices"

	"github.com/picketmesh/picket/jsonv"
	"github.com/picketmesh/picket/policy"
	"github.com/picketmesh/picket/schema"
	"github.com/picketmesh/picket/scope"
)

// lookup is one read that a call's via claims need, and the axes that it vouches for.
type lookup struct {
	scope.Claim
	axes []string
}

func readsLookup(g *policy.Guard) bool { return g.Reads.Lookup }

// lookups returns those that the flow's bindings or the tool's guards depend on.
func (j *job) lookups(tool *policy.Tool) (lookups []lookup) {
	for _, claim := range tool.Claims {
		if claim.Form != scope.Via {
			continue
		}
		_, bound := j.flow.bindings[claim.Axis]
		if !bound && !slices.ContainsFunc(tool.Guards.Before, readsLookup) && !slices.ContainsFunc(tool.Guards.Output, readsLookup) {
			continue
		}
		same := slices.IndexFunc(lookups, func(l lookup) bool {
			return l.Lookup == claim.Lookup && l.Optional == claim.Optional && maps.EqualFunc(l.With, claim.With, slices.Equal)
		})
		if same < 0 {
			same, lookups = len(lookups), append(lookups, lookup{Claim: claim})
		}
		lookups[same].axes = append(lookups[same].axes, claim.Axis)
	}
	return lookups
}

// lookUp runs each lookup as a job of its own. Rules see the first one's result.
func (j *job) lookUp(ctx context.Context, lookups []lookup) *stop {
	for _, l := range lookups {
		input, missing, err := l.input(j.target.Input)
		switch {
		case err != nil:
			return failed(err)
		case missing == len(l.With) && l.Optional:
			continue
		case missing > 0:
			return l.notFound(j.flow.bindings)
		}
		read := j.newJob(ctx, j.policy, j.flow, schema.KindLookup, l.Lookup)
		read.record.ParentJobID = j.record.JobID
		stop := read.read(ctx, l, input)
		if decision := read.finish(ctx, stop); decision.Outcome == schema.Failed {
			return read.asStop(decision)
		}
		if stop != nil {
			return stop
		}
		for _, h := range read.holds {
			j.unspent = append(j.unspent, h.release) // or the repeated call would need them again
		}
		if j.target.Lookup.IsZero() {
			j.target.Lookup = read.target.Data()
		}
	}
	return nil
}

func (j *job) read(ctx context.Context, l lookup, input jsonv.Value) *stop {
	tool := j.policy.Tools[l.Lookup]
	if stop := j.fit(tool, input); stop != nil {
		return stop
	}
	if stop := j.guard(ctx, tool.Guards.Before); stop != nil {
		return stop
	}
	if stop := j.runTool(ctx, tool); stop != nil {
		return stop
	}
	if stop := j.ownsResult(tool, l.axes...); stop != nil || !j.target.IsError {
		return stop
	}
	return l.notFound(j.flow.bindings)
}

func (j *job) asStop(d *schema.Decision) *stop {
	return &stop{outcome: d.Outcome, phase: d.Phase, guard: d.Guard, message: "its lookup " + j.record.Tool + " failed: " + j.record.Message}
}

func (l lookup) input(call jsonv.Value) (input jsonv.Value, missing int, err error) {
	input = emptyObject
	for _, field := range slices.Sorted(maps.Keys(l.With)) {
		value, fits := only(l.With[field], call)
		if !fits {
			return input, len(l.With) + 1, nil // of the wrong shape, which is never optional
		}
		if value.IsZero() {
			missing++
		} else if input, err = input.With(field, value); err != nil {
			return input, 0, err
		}
	}
	return input, missing, nil
}

func only(path jsonv.Path, in jsonv.Value) (jsonv.Value, bool) {
	for value, fits := range path.Select(in) {
		return value, fits
	}
	return jsonv.Value{}, false
}

func (l lookup) notFound(bindings scope.Bindings) *stop {
	for _, axis := range l.axes {
		if bound, ok := bindings[axis]; ok {
			return outOfScope(scope.NotFound(axis, bound))
		}
	}
	return refuse(schema.PhaseScope, "No such record was found.")
}
