// Command dispatcher gates every call and answer.
package main

import (
	"github.com/spf13/cobra"

	"github.com/picketmesh/picket/internal/dispatcher"
	"github.com/picketmesh/picket/internal/httpapi"
	"github.com/picketmesh/picket/internal/httpserve"
	"github.com/picketmesh/picket/internal/program"
	"github.com/picketmesh/picket/internal/settings"
	"github.com/picketmesh/picket/policy"
)

func main() {
	var config dispatcher.Config
	endpoint := httpserve.Endpoint{Address: "127.0.0.1:7420"}
	root := &cobra.Command{
		Use:   "dispatcher",
		Short: "Gate agents' calls and answers. Run any number of replicas.",
		Args:  cobra.NoArgs,
	}
	path := root.Flags().String("policy", "picket.yaml", "the policy file; changes to it are applied")
	endpoint.Flags(root.Flags(), "where agents and trusted code connect")
	root.Flags().IntVar(&config.MaxInFlight, "max-in-flight", httpapi.DefaultMaxInFlight, "how many small requests to work on at once; more get a 429")
	root.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Settings, err = program.Settings(cmd, settings.FileOf(dispatcher.Identity)); err != nil {
			return err
		}
		if config.Policy, err = policy.Load(*path); err != nil {
			return err
		}
		if config.Listener, err = endpoint.Listen(); err != nil {
			return err
		}
		return dispatcher.Run(cmd.Context(), config)
	}
	program.Main(root)
}
