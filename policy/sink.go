package policy

import "github.com/picketmesh/picket/guardrails/expr"

// Sink is a destination for refusals. ${NAME} in its settings is unexpanded.
type Sink struct {
	Name string
	When *expr.Expr // nil: every refusal
	SinkSettings
}

// SinkSettings are a sink's keys in the policy file. Each type takes some of them.
type SinkSettings struct {
	Type    string            `json:"type" required:"true" enum:"webhook,splunk,elastic,syslog,otlp,slack,file" doc:"The kind of destination."`
	URL     string            `json:"url,omitzero" doc:"webhook, splunk, elastic, otlp, slack: where to post. syslog: tcp://host:port or tls://host:port."`
	Headers map[string]string `json:"headers,omitzero" doc:"webhook, splunk, elastic, otlp: headers to send."`
	Token   string            `json:"token,omitzero" doc:"splunk: the HEC token. elastic: the API key. Write it as ${NAME}."`
	Index   string            `json:"index,omitzero" doc:"splunk, elastic: the index or data stream."`
	Format  string            `json:"format,omitzero" enum:"cef,ocsf" doc:"syslog: the message format. Default: cef."`
	CAFile  string            `json:"ca_file,omitzero" doc:"PEM certificates to trust in place of the system's."`
	Path    string            `json:"path,omitzero" doc:"file: the file to append to."`
}
