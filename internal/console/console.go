// Package console is the recorder's web pages and JSON API, for operators.
//
// It reads the ledger through the public views, and acts through the dispatcher with the
// key of the operator who is signed in. So it can do nothing that the operator could not.
package console

import (
	"net/http"

	"github.com/picketmesh/picket/internal/apikey"
	"github.com/picketmesh/picket/internal/ledger"
)

// Config is what a console needs.
type Config struct {
	Reader *ledger.Reader
	Writer *ledger.Writer // to confirm answers
	Keys   apikey.Keys
}

type console struct{ Config }

// New returns the console's handler.
func New(config Config) http.Handler {
	c, mux := &console{config}, http.NewServeMux()
	mux.Handle("POST /api/sql", c.api(c.apiSQL))
	mux.Handle("GET /api/agents/{name}/guardrail-events", c.api(c.apiEvents))
	mux.Handle("POST /api/answers/{id}/confirm", c.api(c.apiConfirm))
	return mux
}

type visit struct {
	*http.Request
	operator string
}

func (c *console) identify(r *http.Request) (*visit, error) {
	holder, _ := c.Keys.Find(apikey.Bearer(r.Header))
	if holder.Operator == "" {
		return nil, problem{http.StatusUnauthorized, "this needs an operator key"}
	}
	return &visit{r, holder.Operator}, nil
}
