package httpapi

import (
	"net/http"

	"github.com/picketmesh/picket/internal/enforcer"
)

func (a *api) mcp() func(*exchange) error {
	return func(*exchange) error { return enforcer.Reject(http.StatusNotImplemented, "MCP is not served yet") }
}
