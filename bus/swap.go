package bus

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/picketmesh/picket/internal/state"
)

// A write of one cell is one fsync. An atomic batch costs as much as some two dozen of them,
// however many it holds. So writes go in batches only while there are enough of them to
// fill one as another is in flight, and while other replicas' writes are not spoiling them.
const (
	crowd                   = 48
	crowdLasts, spoiltLasts = 50 * time.Millisecond, time.Second
	largestBatched          = 8 << 10
)

// moment is when something last happened.
type moment struct{ at atomic.Pointer[time.Time] }

func (m *moment) note() { m.at.Store(new(time.Now())) }

func (m *moment) within(d time.Duration) bool {
	at := m.at.Load()
	return at != nil && time.Since(*at) < d
}

var errNotSent = errors.New("the batch waited out an outage")

// Swap implements [state.Store].
func (s *store) Swap(ctx context.Context, key state.Key, revision uint64, value []byte, expires time.Time) (uint64, error) {
	message := s.sealed(subjectOf(cellPrefix, key), value, expires)
	message.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(revision, 10))
	defer s.swapping.Add(-1)
	if s.swapping.Add(1) >= crowd {
		s.crowded.note()
	}
	if !s.atomicBatches || !s.crowded.within(crowdLasts) || s.spoilt.within(spoiltLasts) || len(value) > largestBatched {
		return s.swapAlone(ctx, message, false)
	}
	var place int
	b := s.swaps.add(func(b *batch) { b.messages, place = append(b.messages, message), b.items })
	select {
	case <-b.sent:
	case <-ctx.Done():
		return 0, fmt.Errorf("writing shared state: %w", ctx.Err())
	}
	if b.err == nil {
		return b.sequence + uint64(place), nil
	}
	// One conflict turns a whole batch down, so each write finds out for itself.
	s.spoilt.note()
	return s.swapAlone(ctx, message, !isConflict(b.err) && !errors.Is(b.err, errNotSent))
}

// swapTogether writes all of a batch's cells or none. The client library has no call for that.
func (s *store) swapTogether(ctx context.Context, b *batch) error {
	id, last := rand.Text(), len(b.messages)-1
	for i, alone := range b.messages {
		b.messages[i] = &nats.Msg{Subject: alone.Subject, Data: alone.Data, Header: maps.Clone(alone.Header)}
		b.messages[i].Header.Set("Nats-Batch-Id", id)
		b.messages[i].Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
	}
	b.messages[last].Header.Set("Nats-Batch-Commit", "1")
	ctx, cancel := context.WithDeadline(ctx, b.began.Add(attemptTimeout))
	defer cancel()
	if ctx.Err() != nil {
		return errNotSent
	}
	ack, err := s.conn.publishOnce(ctx, b.messages...)
	if err == nil {
		b.sequence = ack.Sequence - uint64(last)
	}
	return err
}

// swapAlone is told whether an earlier try went unanswered, and so may have been stored.
func (s *store) swapAlone(ctx context.Context, message *nats.Msg, unanswered bool) (uint64, error) {
	ack, err := persist(ctx, time.Now().Add(patience), func(ctx context.Context) (*jetstream.PubAck, error) {
		ack, err := s.conn.publishOnce(ctx, message)
		unanswered = unanswered || errors.Is(err, context.DeadlineExceeded)
		return ack, err
	})
	switch {
	case err == nil:
		return ack.Sequence, nil
	case isConflict(err) && !unanswered:
		return 0, state.ErrConflict
	case isConflict(err):
		// The conflict may be with our own first try. Calling it one would apply the change twice.
		if stored, _ := s.last(ctx, message.Subject); stored != nil && bytes.Equal(stored.Data, message.Data) {
			return stored.Sequence, nil
		}
	}
	return 0, fmt.Errorf("writing shared state: %w", err)
}

func isConflict(err error) bool {
	const wrongLastSequence, wrongLastSequenceInFlight = 10071, 10164
	answer, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (answer.ErrorCode == wrongLastSequence || answer.ErrorCode == wrongLastSequenceInFlight)
}
