// Command recorder moves records into ClickHouse and refusals into the sinks, and serves the console.
package main

import (
	"github.com/spf13/cobra"

	"github.com/picketmesh/picket/internal/httpserve"
	"github.com/picketmesh/picket/internal/program"
	"github.com/picketmesh/picket/internal/recorder"
	"github.com/picketmesh/picket/internal/settings"
	"github.com/picketmesh/picket/policy"
)

func main() {
	var config recorder.Config
	endpoint := httpserve.Endpoint{Address: "127.0.0.1:7421"}
	root := &cobra.Command{
		Use:   "recorder",
		Short: "Put every decision in ClickHouse and every refusal in the sinks, and serve the console.",
		Args:  cobra.NoArgs,
	}
	path := root.Flags().String("policy", "picket.yaml", "the policy file; changes to it are applied")
	endpoint.Flags(root.Flags(), "where the console is served")

	root.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Settings, err = program.Settings(cmd, settings.FileOf(recorder.Identity)); err != nil {
			return err
		}
		if config.Policy, err = policy.Load(*path); err != nil {
			return err
		}
		if config.Listener, err = endpoint.Listen(); err != nil {
			return err
		}
		return recorder.Run(cmd.Context(), config)
	}
	program.Main(root)
}
