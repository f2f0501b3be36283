// Package guardworker is the service that runs the built-in guards.
package guardworker

import (
	"context"

	"github.com/picketmesh/picket/guardrails/builtin"
	"github.com/picketmesh/picket/internal/guardjob"
	"github.com/picketmesh/picket/internal/service"
	"github.com/picketmesh/picket/internal/workerhost"
	"github.com/picketmesh/picket/schema"
)

// Defaults returns the config of a guard worker, less its settings.
func Defaults() workerhost.Config {
	return workerhost.Config{Identity: schema.Identity{Role: schema.RoleGuardWorker, Pool: schema.DefaultPool}, Concurrency: 1024}
}

// Run judges a pool's guard jobs until ctx ends.
func Run(ctx context.Context, config workerhost.Config) error {
	judge := guardjob.New(builtin.Build)
	var services []service.Service
	for _, queue := range config.Queues() {
		services = append(services, service.Service{Queue: queue, Guards: judge.Handle})
	}
	return workerhost.Run(ctx, config, services...)
}
