// Package picket is the Go SDK of Picket, a guardrail mesh for AI agents.
//
// Trusted code uses a [Client] to open a [Flow] that is bound to one piece of work, and an
// agent makes every call in that flow:
//
//	const Refund picket.Tool[RefundRequest, Receipt] = "refund"
//
//	flow, err := client.Open(ctx, picket.FlowSpec{
//		Agent: "support", Principal: "u1", Scope: picket.Scope{"customer": scope.Is("C-100")},
//	})
//	receipt, err := Refund.Call(ctx, flow, request) // any outcome but ok is an *Error
//
// A worker uses [Serve] to run tools, agents and guards that are written in Go. What each
// may do is up to the policy alone. Package pickettest runs all of it in memory.
package picket
