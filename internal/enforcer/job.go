package enforcer

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/picketmesh/picket/guardrails"
	"github.com/picketmesh/picket/guardrails/scan"
	"github.com/picketmesh/picket/jsonv"
	"github.com/picketmesh/picket/policy"
	"github.com/picketmesh/picket/schema"
	"github.com/picketmesh/picket/scope"
)

// job is one gated piece of work, from the door to its record. One goroutine owns it.
type job struct {
	*Enforcer
	policy *policy.Policy // one version for the whole job
	flow   *Flow
	agent  *policy.Agent // nil if the policy has dropped it
	began  time.Time
	id     schema.ID
	record schema.JobRecord

	admitted    *Flow  // the flow whose task the guards are judging, if any
	quoted      string // the check whose output this job judges, if any
	target      guardrails.Target
	evidence    []schema.JournalEntry // target.Evidence as it is sent
	unsupported []string              // what validation guards could not verify

	mutates  bool
	hearsay  bool           // its output is a delegate's unsupported word
	holds    []hold         // given back unless the tool starts
	unspent  []func() error // given back if the call must wait for approval
	onStart  func() error   // the last word before a job that cannot be repeated starts
	quotable bool           // its id vouches for a check that passed, unless voided
	voided   *voidWrite     // nil unless that has begun
}

// stop is why a job went no further. A nil *stop means that it goes on.
type stop struct {
	outcome    schema.Outcome
	phase      schema.Phase
	guard      string
	message    string // recorded
	detail     string // told to the caller in its place
	approvalID string
}

func refuse(phase schema.Phase, message string) *stop {
	return &stop{outcome: schema.Refused, phase: phase, message: message}
}

// failed returns nil for a nil error.
func failed(err error) *stop {
	if err == nil {
		return nil
	}
	return &stop{outcome: schema.Failed, message: err.Error()}
}

func outOfScope(mismatch *scope.Mismatch) *stop {
	if mismatch == nil {
		return nil
	}
	return refuse(schema.PhaseScope, mismatch.Error())
}

func (e *Enforcer) newJob(ctx context.Context, p *policy.Policy, flow *Flow, kind schema.JobKind, tool string) *job {
	now := time.Now()
	id := schema.NewID(now)
	j := &job{Enforcer: e, policy: p, flow: flow, agent: p.Agents[flow.Agent()], began: now, id: id, record: schema.JobRecord{
		Time: now.UnixMicro(), JobID: id.String(), Kind: kind, FlowID: flow.ID(), RootFlowID: flow.RootID(),
		ParentJobID: flow.token.RunJobID, Agent: flow.Agent(), Principal: flow.token.Principal, Scope: string(flow.token.Scope),
		Tool: scope.Clip(tool), PolicyVersion: p.Version,
	}}
	if p.Tools[tool] == nil && p.Agents[tool] == nil {
		j.record.Tool = scan.MaskText(j.record.Tool) // a name that the model made up
	}
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		j.record.TraceID, j.record.ParentSpanID, j.record.Sampled = span.TraceID().String(), span.SpanID().String(), span.IsSampled()
	}
	return j
}

func (j *job) setInput(input jsonv.Value) {
	j.target.Input = input
	canonical := input.AppendCanonical(make([]byte, 0, len(input.Raw())+1))
	j.record.InputHash = hex.EncodeToString(j.hashes.Sum("input", canonical)[:16])
}

// current fails a flow that the policy no longer describes.
func (j *job) current() *stop {
	if j.agent == nil {
		return failed(fmt.Errorf("the policy no longer has the agent %s", j.flow.Agent()))
	}
	for axis := range j.flow.bindings {
		if _, declared := j.policy.Axes[axis]; !declared {
			return failed(fmt.Errorf("this flow is bound to %s, an axis that the policy no longer has", axis))
		}
	}
	return failed(j.flow.bindsAll(j.agent))
}

// readOnly also honours agents that became read-only after their flows were opened.
func (j *job) readOnly() bool {
	return j.flow.token.ReadOnly || slices.ContainsFunc(j.flow.token.Lineage, func(link schema.Link) bool {
		agent := j.policy.Agents[link.Agent]
		return agent != nil && agent.ReadOnly
	})
}

// scoped is the flow whose scope guards see: that of the agent being admitted, or else the caller's.
func (j *job) scoped() *Flow { return cmp.Or(j.admitted, j.flow) }

func (j *job) envelope(timeout time.Duration) schema.Envelope {
	r, token := &j.record, &j.flow.token
	return schema.Envelope{
		Deadline: time.Now().Add(timeout).UnixMicro(), JobID: r.JobID, Time: r.Time, FlowID: r.FlowID, ParentFlowID: j.flow.parentID(),
		Agent: r.Agent, Principal: r.Principal, Attributes: token.Attributes, Scope: j.scoped().token.Scope, Tool: r.Tool,
		PolicyVersion: r.PolicyVersion, TraceID: r.TraceID, Sampled: r.Sampled,
	}
}

func (j *job) elapsedUS() int64 { return time.Since(j.began).Microseconds() }

// finish records the job's decision, and only then returns it.
func (j *job) finish(ctx context.Context, s *stop) *schema.Decision {
	if s == nil || s.outcome == schema.ToolError {
		if ended := failed(j.ended.check(ctx, j.flow)); ended != nil {
			s, j.record.Answer = ended, nil
		}
	}
	decision := j.decide(s, schema.Finished)
	err := j.mesh.Record(&schema.Record{Job: &j.record})
	if err == nil {
		return decision
	}
	if decision.Outcome != schema.Unknown {
		j.record.Answer = nil
		decision = j.decide(failed(fmt.Errorf("the decision could not be recorded: %w", err)), schema.Amended)
	}
	// The first record may have been stored after all, and must not be the last word.
	amended := j.record
	go func() { _ = j.mesh.Record(&schema.Record{Job: &amended}) }()
	return decision
}

// decide gives back what a stopped job held, and writes the outcome into its record.
func (j *job) decide(s *stop, revision schema.Revision) *schema.Decision {
	if s == nil {
		s = &stop{outcome: schema.OK}
	} else {
		j.giveBack(s.outcome)
		j.void()
	}
	r := &j.record
	r.Revision, r.Outcome, r.Phase, r.Guard, r.DurationUS = revision, s.outcome, s.phase, s.guard, j.elapsedUS()
	r.Message = schema.ClipMessage(s.message)
	return &schema.Decision{
		JobID: r.JobID, Outcome: s.outcome, Phase: s.phase, Guard: s.guard, ToolRan: r.ToolRan, ApprovalID: s.approvalID,
		Message: j.warnOfRepeat(s.outcome, cmp.Or(s.detail, s.message)),
	}
}

func (j *job) warnOfRepeat(outcome schema.Outcome, message string) string {
	if !j.mutates || !j.record.ToolRan || outcome == schema.OK || outcome == schema.ToolError {
		return message
	}
	message = strings.TrimSuffix(message, ".") + ". "
	if outcome == schema.Unknown {
		return message + "It may or may not have taken effect, so do not repeat this call without checking."
	}
	return message + "The tool did run and its result is withheld, so do not repeat this call."
}

func (j *job) giveBack(outcome schema.Outcome) {
	var undo []func() error
	if outcome == schema.Pending {
		undo, j.unspent = j.unspent, nil
	}
	if !j.record.ToolRan {
		for _, h := range j.holds {
			undo = append(undo, h.release)
		}
		j.holds = nil
	}
	for _, release := range undo {
		if err := release(); err != nil {
			slog.Warn("could not give back a budget, a cap or an approval; it stays spent", "job_id", j.record.JobID, "error", err)
		}
	}
}
