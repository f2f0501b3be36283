package httpapi

import (
	"bytes"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/picketmesh/picket/jsonv"
	"github.com/picketmesh/picket/schema"
)

const writeTimeout = 30 * time.Second

var (
	jsonType = []string{"application/json"}
	lenient  = jsontext.AllowInvalidUTF8(true) // a worker's message may hold any bytes
	buffers  = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// member is a value that goes into a reply byte for byte, as it was judged.
type member struct {
	key   string
	value jsonv.Value
}

func (x *exchange) reply(status int, object any, verbatim ...member) {
	text := buffers.Get().(*bytes.Buffer)
	defer func() {
		if text.Reset(); text.Cap() <= 2<<20 {
			buffers.Put(text)
		}
	}()
	if err := json.MarshalWrite(text, object, lenient); err != nil {
		http.Error(x.w, "the reply could not be encoded", http.StatusInternalServerError)
		return
	}
	for _, m := range verbatim {
		if !m.value.IsZero() {
			text.Truncate(text.Len() - len("}"))
			text.WriteString(m.key)
			text.Write(m.value.Raw())
			text.WriteByte('}')
		}
	}
	text.WriteByte('\n')
	x.send(status, text.Bytes())
}

// send writes a JSON reply. net/http buffers and counts a small one itself. A larger one
// weighs on its flow until it is read, and the caller has only so long to read it.
func (x *exchange) send(status int, body []byte) {
	header := x.w.Header()
	if header["Content-Type"] = jsonType; len(body) > 2048 {
		header["Content-Length"] = []string{strconv.Itoa(len(body))}
		x.pass.grow(len(body) / bytesPerWeight)
		_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(writeTimeout)) // a test's recorder has none
	}
	x.w.WriteHeader(status)
	_, _ = x.w.Write(body) // the caller has gone
}

func (x *exchange) decided(decision *schema.Decision, err error) error {
	if err != nil {
		return err
	}
	bare := *decision
	bare.Input, bare.Output, bare.MCP = jsonv.Value{}, jsonv.Value{}, jsonv.Value{}
	x.reply(decision.Outcome.Status(), &bare,
		member{`,"input":`, decision.Input}, member{`,"output":`, decision.Output}, member{`,"mcp":`, decision.MCP})
	return nil
}

func (x *exchange) opened(status int) func(*schema.Opened, *schema.Decision, error) error {
	return func(flow *schema.Opened, stopped *schema.Decision, err error) error {
		if flow == nil {
			return x.decided(stopped, err)
		}
		x.reply(status, flow)
		return nil
	}
}

func (x *exchange) done(err error) error {
	if err == nil {
		x.reply(http.StatusOK, struct{}{})
	}
	return err
}
