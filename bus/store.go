package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/picketmesh/picket/internal/seal"
	"github.com/picketmesh/picket/internal/state"
)

// Store is shared state on JetStream. Values are sealed for their subject, since they
// hold inputs and results. Reads go to the stream's leader, as a follower may be behind.
type Store struct {
	conn  *Conn
	keys  seal.Ring
	cells jetstream.Stream
}

func (c *Conn) openStore(ctx context.Context) (*Store, error) {
	cells, err := c.stream(ctx, cellStream)
	if err != nil {
		return nil, fmt.Errorf("reading the stream %s: %w", cellStream, err)
	}
	return &Store{conn: c, keys: c.keys.Derive("state"), cells: cells}, nil
}

func subjectOf(prefix string, key state.Key) string { return prefix + key.Space + "." + key.Name }

// find returns nil if there is no such message.
func find(ctx context.Context, get func(context.Context) (*jetstream.RawStreamMsg, error)) (*jetstream.RawStreamMsg, error) {
	message, err := persist(ctx, time.Now().Add(patience), get)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading shared state: %w", err)
	}
	return message, nil
}

func (s *Store) last(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	return find(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.cells.GetLastMsgForSubject(ctx, subject)
	})
}

// Get implements [state.Store]. A cell that cannot be opened is an error, never an empty cell.
func (s *Store) Get(ctx context.Context, key state.Key) (state.Cell, error) {
	subject := subjectOf(cellPrefix, key)
	message, err := s.last(ctx, subject)
	if message == nil {
		return state.Cell{}, err
	}
	value, err := s.keys.Open(subject, message.Data)
	if err != nil {
		return state.Cell{}, fmt.Errorf("reading shared state: %w", err)
	}
	return state.Cell{Value: value, Revision: message.Sequence}, nil
}

// Swap implements [state.Store].
func (s *Store) Swap(ctx context.Context, key state.Key, revision uint64, value []byte, expires time.Time) (uint64, error) {
	message := s.sealed(subjectOf(cellPrefix, key), value, expires)
	message.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(revision, 10))
	unanswered := false
	ack, err := persist(ctx, time.Now().Add(patience), func(ctx context.Context) (*jetstream.PubAck, error) {
		ack, err := s.conn.js.PublishMsg(ctx, message, jetstream.WithRetryAttempts(0))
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

func (s *Store) sealed(subject string, value []byte, expires time.Time) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: expiring(expires), Data: s.keys.Seal(subject, value)}
}

// Scan implements [state.Store].
func (s *Store) Scan(ctx context.Context, space string, after uint64, visit func([]byte)) (uint64, error) {
	for {
		message, err := find(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return s.cells.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(cellPrefix+space+".*"))
		})
		if message == nil {
			return after, err
		}
		after = message.Sequence
		s.open(message.Subject, message.Data, visit)
	}
}

func (s *Store) open(subject string, sealed []byte, visit func([]byte)) {
	if value, err := s.keys.Open(subject, sealed); err == nil {
		visit(value)
	} else {
		s.conn.countJunk(subject, err)
	}
}
