package enforcer

import (
	"context"
	"crypto/hmac"
	"encoding/hex"
	"slices"
	"strconv"
	"time"

	"github.com/picketmesh/picket/jsonv"
	"github.com/picketmesh/picket/schema"
)

// Check judges one side of a call whose tool the caller runs itself, or a prompt.
func (e *Enforcer) Check(ctx context.Context, flow *Flow, check schema.CheckRequest) (*schema.Decision, error) {
	j := e.newJob(ctx, e.Policy(), flow, schema.KindCheck, check.Tool)
	switch {
	case check.Prompt != nil && check.Tool == "" && check.JobID == "" && check.Input.IsZero() && check.Output.IsZero():
		stop := j.current()
		if stop == nil {
			stop = j.guardPrompt(ctx, flow, *check.Prompt)
		}
		return j.finish(ctx, stop), nil
	case check.Prompt != nil || check.Tool == "" || (check.JobID == "") != check.Output.IsZero():
		return nil, badRequest("a check is {tool, input}, or {job_id, tool, input, output}, or {prompt}")
	case check.JobID != "":
		return j.checkOutput(ctx, check)
	}
	tool, stop := j.door(check.Tool, check.Input)
	if stop == nil {
		j.makeQuotable()
		stop = j.clear(ctx, tool)
	}
	decision := j.finish(ctx, stop)
	if decision.Outcome == schema.OK {
		decision.Input = j.target.Input
		return decision, nil
	}
	if j.voided != nil {
		if err := <-j.voided; err != nil {
			return nil, err // the caller must not learn an id that could still be quoted
		}
	}
	j.keepAsEvidence(ctx, decision)
	return decision, nil
}

func (j *job) guardPrompt(ctx context.Context, flow *Flow, prompt string) *stop {
	guards := j.policy.Agents[flow.Agent()].Guards.Prompt
	if len(guards) == 0 {
		return nil
	}
	j.target.Output = jsonv.Text(prompt)
	return j.guard(ctx, guards)
}

func (j *job) checkOutput(ctx context.Context, check schema.CheckRequest) (*schema.Decision, error) {
	tool, stop := j.reach(check.Tool)
	if stop == nil {
		stop = j.fill(tool, check.Input)
	}
	if stop == nil {
		if err := j.verifyQuote(ctx, check.JobID); err != nil {
			return nil, err
		}
		j.quoted, j.record.ParentJobID, j.record.ToolRan = check.JobID, check.JobID, true
		j.target.Output, j.target.IsError = check.Output, check.IsError
		if slices.ContainsFunc(tool.Guards.Output, readsLookup) {
			stop = j.lookUp(ctx, j.lookups(tool)) // again, since the first check kept nothing
		}
	}
	if stop == nil {
		stop = j.release(ctx, tool)
	}
	decision := j.deliver(j.finish(ctx, stop))
	j.keepAsEvidence(ctx, decision)
	return decision, nil
}

// A check that passes writes no shared state. Its id ends in a signature over its flow,
// tool and input, which any replica can verify. Guards must see the id before the outcome
// is known, so the rarer check that they stop is listed as void.
//
// An id's bytes: time (6), replica (2), random (6), signature (6).
const (
	tagAt, randomAt, signatureAt = 6, 8, 14
	quoteLife                    = time.Hour
)

func (j *job) signature(id schema.ID) []byte {
	r := &j.record
	signed := slices.Concat(id[:signatureAt], []byte(r.FlowID), []byte(r.InputHash), []byte(r.Tool))
	return j.hashes.Sum("check", signed)[:len(id)-signatureAt]
}

func (j *job) makeQuotable() {
	id, _ := schema.ParseID(j.record.JobID)
	copy(id[tagAt:], j.tag[:])
	copy(id[signatureAt:], j.signature(id))
	j.record.JobID, j.quotable = id.String(), true
}

// voidCell groups one replica's ids by 64 ms, so that many share a write.
func (e *Enforcer) voidCell(id schema.ID) string {
	return e.cellName(hex.EncodeToString(id[tagAt:randomAt]), strconv.FormatInt(id.Time().UnixMilli()/64, 10))
}

// void lists a stopped check's id while its record is being written.
func (j *job) void() {
	if !j.quotable || j.voided != nil {
		return
	}
	id, _ := schema.ParseID(j.record.JobID)
	j.voided = make(chan error, 1)
	go func() {
		j.voided <- j.voids.Update(j.voidCell(id), j.began.Add(quoteLife+time.Minute), func(ids *[]byte) {
			*ids = append(*ids, id[randomAt:signatureAt]...)
		})
	}()
}

func (j *job) verifyQuote(ctx context.Context, quoted string) error {
	unknown := badRequest("job_id is not a check that passed for this flow, tool and input within the last hour")
	id, ok := schema.ParseID(quoted)
	if !ok || !hmac.Equal(id[signatureAt:], j.signature(id)) || time.Since(id.Time()) > quoteLife {
		return unknown
	}
	voided, err := j.voids.Get(ctx, j.voidCell(id))
	for random := range slices.Chunk(voided, signatureAt-randomAt) {
		if slices.Equal(random, id[randomAt:signatureAt]) {
			return unknown
		}
	}
	return err
}
