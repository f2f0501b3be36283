package schema

import "github.com/picketmesh/picket/guardrails"

// Refusals returns the job's refusals: those of its shadow guards, then its own. Their
// ids are the same in every revision. A lookup's own refusal is left to the call that
// it stopped, and a call that waits for approval was not refused.
func (j *JobRecord) Refusals() []Refusal {
	var refusals []Refusal
	add := func(id string, phase Phase, guard, message string, shadow bool) {
		refusals = append(refusals, Refusal{
			Time: j.Time, RefusalID: id, JobID: j.JobID, FlowID: j.FlowID, RootFlowID: j.RootFlowID,
			Agent: j.Agent, Principal: j.Principal, Scope: j.Scope, Tool: j.Tool, InputHash: j.InputHash,
			Phase: phase, Guard: guard, Message: message, Shadow: shadow, PolicyVersion: j.PolicyVersion, TraceID: j.TraceID,
		})
	}
	for i, g := range j.Guards {
		if g.Shadow && g.Verdict == guardrails.Refused.String() {
			add(GuardJobID(j.JobID, i), g.Phase, g.Guard, g.Message, true)
		}
	}
	if (j.Outcome == Refused || j.Outcome == Correct) && j.Kind != KindLookup && !j.Relayed {
		add(j.JobID, j.Phase, j.Guard, j.Message, false)
	}
	return refusals
}

// GuardCounts counts the guards applied to the job's input side, its output and its draft.
func (j *JobRecord) GuardCounts() (input, output, validation int) {
	for _, g := range j.Guards {
		switch g.Phase {
		case PhaseOutput:
			output++
		case PhaseValidation, PhaseContract:
			validation++
		default:
			input++
		}
	}
	return input, output, validation
}
