// Package hold has the guards that pass a call on a condition: cap and approval. They
// only work out what to ask for. The dispatcher keeps the meters and the approvals.
package hold

import (
	"context"
	"slices"
	"time"

	"github.com/picketmesh/picket/guardrails"
)

// Approval holds a call until a person approves it.
var Approval = guardrails.Spec{
	Use:   "approval",
	Doc:   "Holds a call until a person approves its exact input.",
	Seats: []guardrails.Seat{guardrails.SeatAuth},
	New:   func() guardrails.Config { return &approval{Expires: guardrails.Duration(time.Hour)} },
}

type approval struct {
	Approvers []string            `json:"approvers" required:"true" doc:"Operators' names, or principal for the flow's own."`
	Expires   guardrails.Duration `json:"expires,omitzero" doc:"How long a request and its approval last. Default: 1h."`
}

func (c *approval) Build(guardrails.Seat) (guardrails.Guard, error) {
	if len(c.Approvers) == 0 || slices.Contains(c.Approvers, "") {
		return guardrails.Guard{}, guardrails.Misconfigured("approvers", "list at least one operator's name, or principal")
	}
	return guardrails.Guard{Quick: true, Asks: guardrails.HoldApproval, Func: func(context.Context, *guardrails.Snapshot, *guardrails.Target) (guardrails.Effect, error) {
		return guardrails.Effect{Approval: &guardrails.Approval{Approvers: c.Approvers, Expires: time.Duration(c.Expires)}}, nil
	}}, nil
}
