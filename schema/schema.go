// Package schema defines what crosses a process boundary: the messages on the bus,
// the records that reach the ledger, and the ClickHouse tables that hold them.
//
// Messages are msgpack maps, so a field can be added without breaking older readers.
// JSON values travel as their text. Times are Unix microseconds.
package schema

import (
	"errors"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/picketmesh/picket/guardrails"
)

// MaxBody is the most that a request body or a tool's result may hold, in bytes.
const MaxBody = 4 << 20

// Outcome is how a job ended.
type Outcome string

// The outcomes. Only OK is a success.
const (
	OK        Outcome = "ok"
	Refused   Outcome = "refused"
	Pending   Outcome = "pending"
	Correct   Outcome = "correct"
	ToolError Outcome = "tool_error"
	Failed    Outcome = "failed"
	Unknown   Outcome = "unknown"
)

// Phase is the step at which a job was stopped.
type Phase string

// The phases.
const (
	PhasePalette    Phase = "PALETTE"
	PhaseReadOnly   Phase = "READ_ONLY"
	PhaseSchema     Phase = "SCHEMA"
	PhaseScope      Phase = "SCOPE"
	PhaseBudget     Phase = "BUDGET"
	PhaseAdmission  Phase = "ADMISSION"
	PhaseInput      Phase = "CONTENT_INPUT"
	PhaseAuth       Phase = "AUTH"
	PhaseOutput     Phase = "CONTENT_OUTPUT"
	PhasePrompt     Phase = "PROMPT"
	PhaseValidation Phase = "VALIDATION"
	PhaseContract   Phase = "CONTRACT"
)

// PhaseOf returns the phase of the guards in a seat.
func PhaseOf(seat guardrails.Seat) Phase {
	return seatPhases[seat]
}

var seatPhases = map[guardrails.Seat]Phase{
	guardrails.SeatAdmission: PhaseAdmission, guardrails.SeatInput: PhaseInput, guardrails.SeatAuth: PhaseAuth,
	guardrails.SeatOutput: PhaseOutput, guardrails.SeatPrompt: PhasePrompt, guardrails.SeatValidation: PhaseValidation,
}

// Decode reads exactly one message. It first walks the bytes, so that no length in
// them can claim more memory than they could fill.
func Decode(data []byte, into msgp.Unmarshaler) error {
	rest, err := msgp.Skip(data)
	if err != nil {
		return err
	}
	if len(rest) > 0 {
		return errors.New("bytes after the message")
	}
	_, err = into.UnmarshalMsg(data)
	return err
}

// Encode returns a message's bytes.
func Encode(message msgp.Marshaler) []byte {
	data, err := message.MarshalMsg(nil)
	if err != nil {
		panic(err) // no message has a field that can fail to encode
	}
	return data
}

// ClipMessage shortens a message to the 512 bytes that a record may hold.
func ClipMessage(message string) string {
	const longest = 512
	if len(message) <= longest {
		return message
	}
	return strings.ToValidUTF8(message[:longest-len("…")], "") + "…"
}
