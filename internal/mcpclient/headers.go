package mcpclient

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/picketmesh/picket/jsonv"
)

const sessionHeader = "Mcp-Session-Id"

// headersFor adds the headers that repeat parts of a message.
func headersFor(m *message, common http.Header) http.Header {
	header := common.Clone()
	if m.revision != "" {
		header.Set("Mcp-Protocol-Version", m.revision)
	}
	if m.revision == statelessRevision {
		header.Set("Mcp-Method", m.Method)
		if m.Params.Name != "" {
			header.Set("Mcp-Name", headerText(m.Params.Name))
		}
		mirror(header, m.schema, m.Params.Arguments)
	}
	return header
}

// mirror repeats the arguments that a tool's schema marks with x-mcp-header.
func mirror(header http.Header, schema, value jsonv.Value) {
	if value.IsZero() || value.Kind() == jsonv.Null {
		return
	}
	if name := schema.Get("x-mcp-header"); name.Kind() == jsonv.String {
		header.Set("Mcp-Param-"+name.Text(), headerText(value.Text()))
	}
	for key, property := range schema.Get("properties").Members() {
		mirror(header, property, value.Get(key.Text()))
	}
}

func headerText(text string) string {
	if text == strings.TrimSpace(text) && !strings.HasPrefix(text, "=?base64?") &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
}
