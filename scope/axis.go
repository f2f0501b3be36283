// Package scope decides whether a call stays within the piece of work that its
// flow was opened for. A flow holds bindings, a call carries claims, and both
// are on named axes. The package does no I/O.
package scope

// Match says how the values of an axis compare.
type Match string

// The ways to compare.
const (
	Exact Match = ""     // byte for byte
	Fold  Match = "fold" // ignoring letter case
	Path  Match = "path" // the bound folder and all below it
)

// Axis is one dimension of scope, such as the customer.
type Axis struct {
	Refines string // the axis that this one subdivides, if any
	Match   Match
}

// Axes holds a policy's axes by name. Refinement must have no cycle.
type Axes map[string]Axis
