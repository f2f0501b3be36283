// Command recorder moves records into ClickHouse and refusals into the sinks, and serves the console.
package main

import (
	"context"
	"net"

	"github.com/picketmesh/picket/cmd/internal/server"
	"github.com/picketmesh/picket/internal/program"
	"github.com/picketmesh/picket/internal/recorder"
	"github.com/picketmesh/picket/internal/settings"
	"github.com/picketmesh/picket/policy"
)

func main() {
	program.Main(server.Program{
		Identity: recorder.Identity, Short: "Put every decision in ClickHouse and every refusal in the sinks, and serve the console.",
		Listen: "127.0.0.1:7421", ListenUsage: "where the console is served",
		Run: func(ctx context.Context, source settings.Source, p *policy.Policy, listener net.Listener) error {
			return recorder.Run(ctx, recorder.Config{Settings: source, Policy: p, Listener: listener})
		},
	}.Command())
}
