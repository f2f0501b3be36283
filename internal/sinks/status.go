package sinks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/picketmesh/picket/bus"
	"github.com/picketmesh/picket/policy"
)

// stuckAfter is longer than a healthy sink takes over a delivery.
const stuckAfter = 5 * time.Second

// Status is how one sink is doing, across all recorders.
type Status struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Backlog uint64 `json:"backlog"` // batches that wait, each of 1 to 256 refusals
	Parked  uint64 `json:"parked"`  // refusals
	// LagSeconds is how long a recorder has been trying to deliver what it holds.
	LagSeconds int64  `json:"lag_seconds"`
	Problem    string `json:"problem"` // empty if all is well
}

// Statuses returns the status of each of a policy's sinks, by name. Given the connection
// that [Run] was given, it can also say why a sink is failing. It fails only if ctx ends.
func Statuses(ctx context.Context, conn *bus.Conn, p *policy.Policy) ([]Status, error) {
	statuses := make([]Status, len(p.Sinks))
	var asking sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(p.Sinks)) {
		asking.Go(func() { statuses[i] = statusOf(ctx, conn, p.Sinks[name]) })
	}
	records, _ := conn.Records(bus.SinksFeed).Position(ctx) // each status tells of a fault of the bus
	asking.Wait()
	for i := range statuses {
		if records.Unread && statuses[i].Problem == "" {
			statuses[i].Problem = "no recorder is forwarding refusals"
		}
	}
	return statuses, ctx.Err()
}

func statusOf(ctx context.Context, conn *bus.Conn, sink *policy.Sink) Status {
	position, err := conn.Refusals(sink.Name).Position(ctx)
	status := Status{Name: sink.Name, Type: sink.Type, Backlog: position.Backlog, LagSeconds: int64(position.Held.Seconds())}
	if err == nil {
		status.Parked, err = conn.Parked(sink.Name).Backlog(ctx)
	}
	switch trouble, troubled := troubles.Load(troubleKey{conn, sink.Name}); {
	case err != nil:
		status.Problem = err.Error()
	case troubled:
		status.Problem = fmt.Sprint(trouble)
	case position.Held > stuckAfter || position.Unread:
		status.Problem = "deliveries are not getting through; `picket sinks test " + sink.Name + "` or the recorder's log says why"
	}
	return status
}

// troubles holds the error of each courier in this process whose latest try failed.
var troubles sync.Map

type troubleKey struct {
	conn *bus.Conn
	sink string
}

func noteTrouble(conn *bus.Conn, sink string, err error) {
	if err == nil {
		troubles.Delete(troubleKey{conn, sink})
	} else {
		troubles.Store(troubleKey{conn, sink}, err)
	}
}
