package sinks

import (
	"context"
	"errors"
	"slices"

	"github.com/picketmesh/picket/internal/sinks/destination"
	"github.com/picketmesh/picket/schema"
)

// parcel is refusals on their way to one sink. It remembers how far it got, so a try
// after a failure repeats nothing that was taken.
type parcel struct {
	send func(context.Context, []schema.Refusal) error
	park func(context.Context, schema.Refusal) error

	requests [][]schema.Refusal
	rejected []schema.Refusal // and not parked yet
	tally    Tally
	why      error // of the latest rejection
}

// Tally is what became of some refusals.
type Tally struct{ Delivered, Parked int }

// try sends until each refusal is delivered or parked, or something fails that may pass later.
func (p *parcel) try(ctx context.Context) error {
	for len(p.requests)+len(p.rejected) > 0 {
		var failure error
		if len(p.rejected) == 0 {
			failure = p.sendNext(ctx)
		}
		for ; len(p.rejected) > 0; p.rejected = p.rejected[1:] {
			if err := p.park(ctx, p.rejected[0]); err != nil {
				return errors.Join(failure, err)
			}
			p.tally.Parked++
		}
		if failure != nil {
			return failure
		}
	}
	return nil
}

func (p *parcel) sendNext(ctx context.Context) error {
	request := p.requests[0]
	err := p.send(ctx, request)
	if spoiled, ok := errors.AsType[*destination.Spoiled](err); ok {
		if len(request) == 1 {
			p.rejected, p.why = request, err
		}
		p.requests = slices.Replace(p.requests, 0, 1, isolate(request, spoiled.Suspect)...)
		return nil
	}
	if sorted, ok := errors.AsType[*destination.Sorted](err); ok {
		p.tally.Delivered += len(request) - len(sorted.Rejected) - len(sorted.Again)
		p.rejected, p.why = sorted.Rejected, err
		if len(sorted.Again) > 0 {
			p.requests[0] = sorted.Again
			return err
		}
		p.requests = p.requests[1:]
		return nil
	}
	if err == nil {
		p.tally.Delivered += len(request)
		p.requests = p.requests[1:]
	}
	return err
}

// isolate splits a spoiled request around its suspect, or else in half. A refusal is
// parked only once it has been rejected on its own, and then there is nothing to split.
func isolate(request []schema.Refusal, suspect int) [][]schema.Refusal {
	switch {
	case len(request) == 1:
		return nil
	case suspect < 0 || suspect >= len(request):
		return [][]schema.Refusal{request[:len(request)/2], request[len(request)/2:]}
	}
	parts := [][]schema.Refusal{request[:suspect], request[suspect : suspect+1], request[suspect+1:]}
	return slices.DeleteFunc(parts, func(part []schema.Refusal) bool { return len(part) == 0 })
}
