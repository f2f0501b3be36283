package sinks

import (
	"context"
	"time"

	"github.com/picketmesh/picket/bus"
	"github.com/picketmesh/picket/internal/sinks/destination"
	"github.com/picketmesh/picket/internal/sinks/event"
	"github.com/picketmesh/picket/policy"
	"github.com/picketmesh/picket/schema"
)

const retryBatch = 256

// Test sends one test event from this process, whatever the sink's when says, and returns its id.
func Test(ctx context.Context, sink *policy.Sink) (string, error) {
	to, err := destination.Open(sink.SinkSettings)
	if err != nil {
		return "", err
	}
	defer to.Close()
	now := time.Now()
	id := schema.NewID(now).String()
	return id, to.Send(ctx, []schema.Refusal{{
		Time: now.UnixMicro(), RefusalID: id, Agent: "picket", Principal: "picket", Tool: "test", Scope: "{}",
		Phase: event.PhaseTest, Shadow: true, Message: "This is a test of the sink. Nothing was refused.",
	}})
}

// Retry sends, from this process, each refusal that is parked now. Those that the sink
// rejects again are parked again. After an error the rest stay parked.
func Retry(ctx context.Context, conn *bus.Conn, sink *policy.Sink) (total Tally, _ error) {
	to, err := destination.Open(sink.SinkSettings)
	if err != nil {
		return total, err
	}
	defer to.Close()
	parked := conn.Parked(sink.Name)
	count, err := parked.Backlog(ctx)
	if err != nil {
		return total, err
	}
	for left := int(count); left > 0; {
		delivery, err := parked.Take(ctx, min(left, retryBatch))
		if err != nil || len(delivery.Items) == 0 {
			return total, err
		}
		// Parking waits for the end, or a failure midway would leave two copies parked.
		var rejected []schema.Refusal
		p := newParcel(conn, sink, to, delivery.Items)
		park := p.park
		p.park = func(_ context.Context, refusal schema.Refusal) error {
			rejected = append(rejected, refusal)
			return nil
		}
		if err = p.try(ctx); err == nil {
			err = (&parcel{park: park, rejected: rejected}).try(ctx)
		}
		if err != nil {
			delivery.Release()
			return total, err
		}
		delivery.Ack()
		total.Delivered, total.Parked = total.Delivered+p.tally.Delivered, total.Parked+p.tally.Parked
		if left -= len(delivery.Items); left > 0 {
			pause(ctx, to.Pace)
		}
	}
	return total, nil
}
