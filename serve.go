package picket

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime/debug"

	"github.com/picketmesh/picket/bus"
	"github.com/picketmesh/picket/guardrails"
	"github.com/picketmesh/picket/internal/service"
	"github.com/picketmesh/picket/jsonv"
	"github.com/picketmesh/picket/schema"
)

// Service is a tool, an agent or a guard that [Serve] runs. Make one with [Tool.Handle],
// [Agent] or [Guard].
type Service func(Config) service.Service

// Serve runs services as a worker until ctx ends and the jobs in hand are done. Any number
// of workers may serve the same ones, and share their jobs.
func Serve(ctx context.Context, config Config, services ...Service) error {
	if config.Bus.URL == "" || len(services) == 0 {
		return errors.New("picket: Serve needs a service, and a Config with Bus set, as LoadConfig reads it from sdk.env")
	}
	config.Pool = cmp.Or(config.Pool, schema.DefaultPool)
	conn, err := bus.Connect(config.Bus, schema.Identity{Role: schema.RoleSDK, Pool: config.Pool})
	if err != nil {
		return err
	}
	defer conn.Close()
	bound := make([]service.Service, len(services))
	for i, s := range services {
		bound[i] = s(config)
	}
	return service.Serve(ctx, conn, cmp.Or(config.Concurrency, 1024), bound...)
}

type callKey struct{}

// CallOf returns the job id, principal and scope of the call that a tool or an agent is
// serving. Outside of one it returns the zero Snapshot.
func CallOf(ctx context.Context) guardrails.Snapshot {
	call, _ := ctx.Value(callKey{}).(guardrails.Snapshot)
	return call
}

func jobService(queue schema.Queue, run func(context.Context, *schema.Job, jsonv.Value) schema.Result) service.Service {
	return service.Service{Queue: queue, Jobs: func(ctx context.Context, job *schema.Job) (result schema.Result) {
		call, badCall := job.Snapshot()
		input, badInput := jsonv.Parse(job.Input)
		if badCall != nil || badInput != nil {
			return schema.Result{Status: schema.Unrunnable, Message: "its job could not be read"}
		}
		defer func() {
			if recover() != nil { // its value may quote the input
				slog.Error("a handler panicked", "queue", queue.Name, "job_id", job.JobID, "stack", string(debug.Stack()))
				result = schema.Result{Message: "it panicked"}
			}
		}()
		return run(context.WithValue(job.Traced(ctx, schema.ToolJobID(job.JobID)), callKey{}, call), job, input)
	}}
}
