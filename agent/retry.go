package agent

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/picketmesh/picket"
)

// tries have about 15 s of pauses between them. A limit on time would leave no second try
// to a call that was lost after running for longer.
const tries = 13

// retry repeats a request to the dispatcher while its error is one that passes.
func retry[T any](ctx context.Context, passes func(error) bool, request func() (T, error)) (T, error) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5, MaxInterval: 2 * time.Second}
	return backoff.Retry(ctx, func() (T, error) {
		reply, err := request()
		if err != nil && !passes(err) {
			err = backoff.Permanent(err)
		}
		return reply, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(tries), backoff.WithMaxElapsedTime(0))
}

// isBusy reports that the dispatcher turned a request away before it became a job.
func isBusy(err error) bool {
	stopped, ok := errors.AsType[*picket.Error](err)
	return ok && stopped.Status == http.StatusTooManyRequests
}

// isBusyOrLost also reports that no reply came, so the request may have had its effect.
func isBusyOrLost(err error) bool {
	_, replied := errors.AsType[*picket.Error](err)
	return !replied || isBusy(err)
}
