package bus

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	attemptTimeout = 2 * time.Second
	// A request that was sent to a lost leader is never answered, so the next ones wait less.
	retryTimeout = 750 * time.Millisecond
	patience     = 10 * time.Second // outlasts a leader's election, which begins within 9 s

	// A batch stays small enough that neither its work nor its headers hold anyone up.
	batchBytes = 256 << 10
	batchItems = 256
)

// persist tries a request until JetStream answers it or the deadline passes. A request
// whose answer was lost is made again, so it must be safe to repeat.
func persist[T any](ctx context.Context, deadline time.Time, request func(context.Context) (T, error)) (T, error) {
	attempt := func(timeout time.Duration) (T, error) {
		ctx, cancel := context.WithTimeout(ctx, min(timeout, time.Until(deadline)))
		defer cancel()
		return request(ctx)
	}
	answer, err := attempt(attemptTimeout)
	if !isTransient(err) || time.Until(deadline) <= 0 {
		return answer, err
	}
	return backoff.Retry(ctx, func() (T, error) {
		answer, err := attempt(retryTimeout)
		if err != nil && !isTransient(err) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(max(time.Until(deadline), 1)))
}

func isTransient(err error) bool {
	if answer, ok := errors.AsType[*jetstream.APIError](err); ok {
		const notAvailable, tooManyRequests = 10008, 10167
		return answer.ErrorCode == notAvailable || answer.ErrorCode == tooManyRequests
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, jetstream.ErrNoStreamResponse) ||
		errors.Is(err, nats.ErrNoResponders) || errors.Is(err, nats.ErrReconnectBufExceeded)
}

// stream reads a stream's settings and state, through an election if need be.
func (c *Conn) stream(ctx context.Context, name string) (jetstream.Stream, error) {
	return persist(ctx, time.Now().Add(patience), func(ctx context.Context) (jetstream.Stream, error) { return c.js.Stream(ctx, name) })
}

// publish returns once JetStream has stored the last message, at least once.
func (c *Conn) publish(ctx context.Context, deadline time.Time, messages ...*nats.Msg) error {
	_, err := persist(ctx, deadline, func(ctx context.Context) (*jetstream.PubAck, error) { return c.publishOnce(ctx, messages...) })
	if err != nil {
		return fmt.Errorf("the bus did not take the message: %w", err)
	}
	return nil
}

// publishOnce asks only for the last message's acknowledgement. Messages to one stream arrive
// in order, so it stands for all, unless the connection broke in between. Outside an atomic
// batch a stream that is nearly full may still have turned an earlier one down, so there it
// suits only jobs, whose loss ends in a timeout.
func (c *Conn) publishOnce(ctx context.Context, messages ...*nats.Msg) (*jetstream.PubAck, error) {
	last, reconnects := len(messages)-1, c.nats.Stats().Reconnects
	for _, message := range messages[:last] {
		if err := c.nats.PublishMsg(message); err != nil {
			return nil, err
		}
	}
	ack, err := c.js.PublishMsg(ctx, messages[last], jetstream.WithRetryAttempts(0))
	if err == nil && last > 0 && c.nats.Stats().Reconnects != reconnects {
		return nil, jetstream.ErrNoStreamResponse
	}
	return ack, err
}

// expiring is the header of a message that lasts until a time.
func expiring(until time.Time) nats.Header {
	return nats.Header{jetstream.MsgTTLHeader: {(max(time.Until(until), 0).Truncate(time.Second) + time.Second).String()}}
}

// batch is items that share one message, and so one fsync.
type batch struct {
	body         []byte
	items        int
	began        time.Time
	deadline     int64       // the latest of its items'
	jobs, phases []byte      // what its guard jobs gate, for the headers
	messages     []*nats.Msg // in place of a body, for items that share only an acknowledgement

	sequence uint64 // of an atomic batch's first message
	err      error
	sent     chan struct{} // closed once err is known

	// overdue ends if the batch was not sent, or when the first of its guard jobs has waited
	// long enough. That is one timer for them all.
	overdue context.Context
	giveUp  context.CancelCauseFunc
	due     time.Time
	timer   *time.Timer
}

// batcher sends one batch at a time. Whatever is added meanwhile shares the next, so
// there is no timer: a lone item leaves at once, and batches grow with the load.
type batcher struct {
	send func(*batch) error
	wake chan struct{}

	mu      sync.Mutex
	waiting []*batch
}

func newBatcher(ctx context.Context, send func(*batch) error) *batcher {
	b := &batcher{send: send, wake: make(chan struct{}, 1)}
	go b.run(ctx)
	return b
}

// add has write append one item to the open batch, which it returns.
func (b *batcher) add(write func(*batch)) *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(b.waiting); n == 0 || b.waiting[n-1].isFull() || b.waiting[n-1].isOverdue() {
		b.waiting = append(b.waiting, newBatch())
		select {
		case b.wake <- struct{}{}:
		default:
		}
	}
	open := b.waiting[len(b.waiting)-1]
	write(open)
	open.items++
	return open
}

var bodies = sync.Pool{New: func() any { return new([]byte) }}

func newBatch() *batch {
	b := &batch{body: (*bodies.Get().(*[]byte))[:0], began: time.Now(), sent: make(chan struct{})}
	b.overdue, b.giveUp = context.WithCancelCause(context.Background())
	return b
}

// sendBy is when to stop trying to send a batch of jobs.
func (b *batch) sendBy() time.Time {
	return time.UnixMicro(min(b.deadline, b.began.Add(patience).UnixMicro()))
}

func (b *batch) isFull() bool { return b.items == batchItems || len(b.body) >= batchBytes }

// isOverdue closes a batch that waited out an outage: a job that joined it would give up at once.
func (b *batch) isOverdue() bool { return b.overdue.Err() != nil }

func (b *batch) dueBy(due time.Time) {
	switch {
	case b.timer == nil:
		giveUp := b.giveUp
		b.due, b.timer = due, time.AfterFunc(time.Until(due), func() { giveUp(errNoWorker) })
	case due.Before(b.due):
		b.due = due
		b.timer.Reset(time.Until(due))
	}
}

func (b *batcher) run(ctx context.Context) {
	for crowded := false; ; {
		if crowded {
			runtime.Gosched() // callers that are ready to run may have more to add
		}
		if next := b.take(); next != nil {
			next.finish(b.send(next))
			crowded = next.items > 1 || !b.isIdle()
			continue
		}
		select {
		case <-b.wake:
		case <-ctx.Done():
			return
		}
	}
}

func (b *batcher) isIdle() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) == 0
}

func (b *batcher) take() *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) == 0 {
		return nil
	}
	next := b.waiting[0]
	b.waiting[0], b.waiting = nil, b.waiting[1:]
	return next
}

func (b *batch) finish(err error) {
	if body := b.body; cap(body) <= 2*batchBytes {
		bodies.Put(&body)
	}
	if b.body, b.messages, b.err = nil, nil, err; err != nil {
		b.giveUp(err)
	}
	close(b.sent)
}
