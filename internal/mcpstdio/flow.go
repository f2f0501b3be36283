package mcpstdio

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/picketmesh/picket"
	"github.com/picketmesh/picket/jsonv"
)

var errNoMethod = errors.New("this server has only tools")

// flow is a line of flows, each opened while the one before was still good. A dispatcher does
// not say whether an expired flow had also been ended, so one that lapses has no successor.
type flow struct {
	mesh    *mesh
	spec    picket.FlowSpec
	current atomic.Pointer[picket.Flow]
	over    atomic.Pointer[error]
}

func openFlow(ctx context.Context, m *mesh, spec picket.FlowSpec) (*flow, error) {
	f := &flow{mesh: m, spec: spec}
	first, err := f.open(ctx)
	f.current.Store(first)
	return f, err
}

func (f *flow) open(ctx context.Context) (opened *picket.Flow, err error) {
	err = f.mesh.try(ctx, func(door picket.Config) (again bool, err error) {
		opened, err = picket.NewClient(door).Open(ctx, f.spec)
		_, answered := errors.AsType[*picket.Error](err)
		return !answered, err
	})
	if err == nil {
		slog.Info("opened a flow", "flow_id", opened.ID)
	}
	return opened, err
}

// keep renews the flow halfway through its life. It goes by the wall clock, since timers
// stand still while a laptop sleeps.
func (f *flow) keep(ctx context.Context) {
	ttl := time.Duration(f.spec.TTL)
	ticks := time.Tick(max(min(ttl/8, time.Minute), time.Millisecond))
	var before *picket.Flow
	for openedAt := time.Now().Round(0); f.over.Load() == nil; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		age := time.Since(openedAt)
		if before != nil && age < ttl/4 {
			_ = f.check(ctx, before) // an operator may know only its id; the next tick tries again
		}
		if age < ttl/2 {
			continue
		}
		// The check comes second, so that no ending can fall between the two.
		next, err := f.open(ctx)
		if err = errors.Join(err, f.check(ctx, f.current.Load())); err == nil {
			before, openedAt = f.current.Swap(next), time.Now().Round(0)
		} else if ctx.Err() == nil {
			slog.Warn("the flow was not renewed", "error", err)
		}
	}
}

func (f *flow) check(ctx context.Context, held *picket.Flow) error {
	_, err := f.postAs(ctx, held, request{header: http.Header{}, body: []byte(`{"jsonrpc":"2.0","id":0,"method":"ping"}`)})
	return err
}

// post returns the dispatcher's JSON-RPC response.
func (f *flow) post(ctx context.Context, r request) ([]byte, error) {
	return f.postAs(ctx, f.current.Load(), r)
}

func (f *flow) postAs(ctx context.Context, held *picket.Flow, r request) ([]byte, error) {
	if over := f.over.Load(); over != nil {
		return nil, *over
	}
	r.header.Set("Authorization", "Bearer "+held.Token)
	status, body, err := f.mesh.post(ctx, r)
	if err != nil {
		return nil, err
	}
	reply, _ := jsonv.ParseEnvelope(body, 2) // anything else has none of these members
	switch problem := reply.Get("error").Text(); {
	case !reply.Get("jsonrpc").IsZero():
		return reply.Raw(), nil
	case status == http.StatusUnauthorized:
		err := fmt.Errorf("%s; restart the client to open a new one", problem)
		if held != f.current.Load() && time.Now().After(held.ExpiresAt) {
			return nil, errors.New(problem) // it was renewed while this request waited
		}
		f.over.CompareAndSwap(nil, &err)
		return nil, err
	case problem != "":
		return nil, errors.New(problem)
	case status == http.StatusBadRequest && strings.Contains(string(body), "unsupported"):
		return nil, errNoMethod
	case status == http.StatusBadRequest:
		return nil, errors.New(strings.TrimSpace(string(body)))
	}
	return nil, fmt.Errorf("a reply with status %d came in place of the dispatcher's: %w", status, errInDoubt)
}
