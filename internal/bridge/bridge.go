// Package bridge runs tools that live on other servers, behind HTTP or MCP.
package bridge

import (
	"context"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/picketmesh/picket/schema"
)

// Bridge runs tool jobs. Each job brings its own definition, so it runs under the policy
// version that judged it.
type Bridge struct {
	upstreams *lru.Cache[string, schema.Upstream]
	http      *httpCaller
	mcp       *mcpServers
}

// New returns a bridge, which connects to nothing until a job needs it.
func New() *Bridge {
	upstreams, _ := lru.New[string, schema.Upstream](1 << 13) // the size is positive
	return &Bridge{upstreams: upstreams, http: newHTTPCaller(), mcp: newMCPServers()}
}

// Close ends the bridge's connections, and the servers that it started.
func (b *Bridge) Close() {
	b.http.close()
	b.mcp.close()
}

// Run runs one tool job.
func (b *Bridge) Run(ctx context.Context, job *schema.Job) schema.Result {
	upstream, known := b.upstreams.Get(string(job.Definition))
	if !known && json.Unmarshal(job.Definition, &upstream) == nil {
		b.upstreams.Add(string(job.Definition), upstream)
	}
	if upstream.HTTP != nil {
		return b.http.call(ctx, upstream.HTTP, job)
	}
	if upstream.MCP != nil {
		return b.mcp.call(ctx, upstream.MCP, job)
	}
	return unrunnable("this worker does not know its kind of `run`; is the worker older than the dispatcher?")
}

func unrunnable(message string) schema.Result {
	return schema.Result{Status: schema.Unrunnable, Message: message}
}
