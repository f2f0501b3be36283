// Package worker is `picket worker`: the service that reaches other servers, for HTTP and
// MCP tools and for models.
package worker

import (
	"context"

	"github.com/picketmesh/picket"
	"github.com/picketmesh/picket/agent"
	"github.com/picketmesh/picket/internal/bridge"
	"github.com/picketmesh/picket/internal/service"
	"github.com/picketmesh/picket/internal/settings"
	"github.com/picketmesh/picket/internal/workerhost"
	"github.com/picketmesh/picket/schema"
)

// Defaults returns the config of a worker, less its settings. Its concurrency is above
// what a dispatcher allows one tool, so a slow tool leaves room for the others.
func Defaults() workerhost.Config {
	return workerhost.Config{Identity: schema.Identity{Role: schema.RoleWorker, Pool: schema.DefaultPool}, Concurrency: 4096}
}

// Run serves a pool's jobs until ctx ends.
func Run(ctx context.Context, config workerhost.Config) error {
	tools := bridge.New()
	defer tools.Close()
	door := picket.Config{URL: config.Settings.Get(settings.URL), Pool: config.Pool}
	return workerhost.Run(ctx, config,
		service.Service{Queue: schema.BridgeQueue(config.Pool), Jobs: tools.Run},
		agent.Runner(door),
		agent.Verifier(door),
	)
}
