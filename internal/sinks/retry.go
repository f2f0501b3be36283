package sinks

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/picketmesh/picket/internal/sinks/destination"
)

const (
	firstPause   = 200 * time.Millisecond
	longestPause = 5 * time.Second // between tries, so an outage's end is soon noticed
	unremarkable = 3 * time.Second // as when a new sink's feed is still being made
	longestAsked = 5 * time.Minute // of a Retry-After, so one wrong answer cannot silence a sink
)

// retrier outlasts outages. It logs one's start and end, not every try.
type retrier struct {
	log   *slog.Logger
	pace  time.Duration // the shortest pause
	tried func(error)   // optional
}

// persist tries until it succeeds or ctx ends.
func (r *retrier) persist(ctx context.Context, try func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, longestPause
	var logged time.Time
	for began := time.Now(); ctx.Err() == nil; {
		err := try()
		if err != nil && ctx.Err() != nil {
			break
		}
		if r.tried != nil {
			r.tried(err)
		}
		if err == nil {
			if !logged.IsZero() {
				r.log.Info("refusals are moving again")
			}
			return nil
		}
		if time.Since(began) > unremarkable && time.Since(logged) > time.Minute {
			logged = time.Now()
			r.log.Warn("refusals are held up, and wait on the bus", "error", err)
		}
		wait := max(pauses.NextBackOff(), r.pace)
		if busy, ok := errors.AsType[*destination.Busy](err); ok {
			wait = max(wait, min(busy.RetryAfter, longestAsked))
		}
		pause(ctx, wait)
	}
	return ctx.Err()
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
