// Package httpapi is the enforcer over HTTP: keys, bodies, limits and statuses.
package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/propagation"

	"github.com/picketmesh/picket/internal/apikey"
	"github.com/picketmesh/picket/internal/enforcer"
	"github.com/picketmesh/picket/schema"
)

// DefaultMaxInFlight is how many small requests a dispatcher works on at once.
const DefaultMaxInFlight = 4096

// Config is what the API needs.
type Config struct {
	Enforcer    *enforcer.Enforcer
	Keys        apikey.Keys
	MaxInFlight int
	// Workers lists the live workers. Rejected hears of each request that never became
	// a job. Either may be nil.
	Workers  func() []schema.WorkerStatus
	Rejected func(schema.RejectedRecord)
}

type api struct {
	Config
	limiter *limiter
}

// access is a set of kinds of key.
type access uint8

const (
	host access = 1 << iota
	operator
	flowToken
)

func (a access) String() string {
	var kinds []string
	for i, kind := range []string{"the host key", "an operator key", "a flow token"} {
		if a&(1<<i) != 0 {
			kinds = append(kinds, kind)
		}
	}
	return strings.Join(kinds, " or ")
}

// exchange is one request from a known caller.
type exchange struct {
	*http.Request
	w     http.ResponseWriter
	flow  *enforcer.Flow // nil unless a flow token was given
	actor enforcer.Actor // otherwise
	pass  pass
}

// Mount adds the API's routes to a mux.
func Mount(mux *http.ServeMux, config Config) {
	a := &api{config, newLimiter(config.MaxInFlight)}
	mux.HandleFunc("GET /openapi.json", serveOpenAPI)
	for _, route := range a.routes() {
		mux.Handle(route.pattern, a.handler(route))
	}
}

func (a *api) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header["Traceparent"] != nil {
			r = r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header)))
		}
		x := &exchange{Request: r, w: w}
		defer x.pass.leave()
		err := a.authenticate(x, route.access)
		if err == nil {
			err = a.enter(x)
		}
		if err == nil {
			err = route.serve(x)
		}
		if err != nil {
			a.reject(x, route.pattern, err)
		}
	}
}

func (a *api) authenticate(x *exchange, allowed access) (err error) {
	key := apikey.Bearer(x.Header)
	if allowed&flowToken != 0 && strings.HasPrefix(key, enforcer.TokenPrefix) {
		x.flow, err = a.Enforcer.Authenticate(x.Context(), key)
		return err
	}
	holder, known := a.Keys.Find(key)
	if isHost := holder.Operator == ""; known && (isHost && allowed&host != 0 || !isHost && allowed&operator != 0) {
		x.actor = cmp.Or(enforcer.Actor(holder.Operator), enforcer.Host)
		return nil
	}
	return enforcer.Reject(http.StatusUnauthorized, "this route takes %s, as Authorization: Bearer …", allowed)
}

// reject answers a request that has no decision. What is not the caller's fault is a 503.
func (a *api) reject(x *exchange, route string, err error) {
	rejection, ok := errors.AsType[*enforcer.Rejection](err)
	if !ok {
		rejection = &enforcer.Rejection{Status: http.StatusServiceUnavailable, Message: err.Error()}
	}
	switch rejection.Status {
	case http.StatusUnauthorized:
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		x.w.Header().Set("Retry-After", "1")
	}
	if a.Rejected != nil {
		a.Rejected(schema.RejectedRecord{Status: rejection.Status, Route: route, Reason: schema.ClipMessage(rejection.Message), Remote: x.RemoteAddr})
	}
	problem := schema.Problem{Error: err.Error()}
	if !ok {
		problem.Outcome = schema.Failed
	}
	x.reply(rejection.Status, problem)
}
