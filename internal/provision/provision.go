// Package provision is the administrator's work: it makes and upgrades the streams,
// tables and ClickHouse users, so that no service needs the right to.
package provision

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"

	"github.com/picketmesh/picket/bus"
	"github.com/picketmesh/picket/internal/credentials"
	"github.com/picketmesh/picket/internal/ledger"
	"github.com/picketmesh/picket/internal/settings"
	"github.com/picketmesh/picket/policy"
	"github.com/picketmesh/picket/schema"
)

// The ClickHouse users of the recorder and of analysts.
const (
	Writer = "picket_recorder"
	Reader = "picket_analyst"
)

// Bus makes the streams of a policy, the queues of Picket's own workers, and any more queues.
func Bus(ctx context.Context, admin *bus.Conn, layout bus.Layout, p *policy.Policy, more ...schema.Queue) error {
	for _, identity := range credentials.Identities(p) {
		more = append(more, identity.Queues()...)
	}
	if err := admin.Provision(ctx, layout, slices.Sorted(maps.Keys(p.Sinks))); err != nil {
		return err
	}
	return admin.ProvisionQueues(ctx, layout, more...)
}

// Ledger makes the tables and the two users on an outside ClickHouse, and notes the users' URLs in root.
func Ledger(ctx context.Context, root *credentials.Root, options ledger.Options) error {
	adminURL := root.Values[settings.ClickHouseAdmin]
	address, err := url.Parse(adminURL)
	if err != nil {
		return errors.New("the ClickHouse URL is not valid; write it like https://user:password@host:8443")
	}
	for user, setting := range map[string]string{Writer: settings.ClickHouseWriter, Reader: settings.ClickHouseReader} {
		address.User = url.UserPassword(user, root.Password(user))
		root.Values[setting] = address.String()
	}
	if err := ledger.Migrate(ctx, adminURL, options); err != nil {
		return err
	}
	return ledger.MakeUsers(ctx, adminURL, options, ledger.User{Name: Writer, Password: root.Password(Writer)}, ledger.User{Name: Reader, Password: root.Password(Reader)})
}
