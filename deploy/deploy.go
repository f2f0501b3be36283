// Package deploy holds the files that run Picket in production.
package deploy

import _ "embed"

// NATSConfig is the configuration of each server of a NATS cluster.
//
//go:embed nats/nats.conf
var NATSConfig []byte
