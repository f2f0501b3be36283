package bridge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/picketmesh/picket/internal/envref"
	"github.com/picketmesh/picket/jsonv"
	"github.com/picketmesh/picket/schema"
)

// newRequest's errors hold no value from the input or the environment.
func newRequest(ctx context.Context, tool *schema.HTTPTool, job *schema.Job) (*http.Request, error) {
	input, err := jsonv.Parse(job.Input)
	if err != nil {
		return nil, err
	}
	address, err := tool.FillPath(input)
	if err == nil {
		address, err = envref.Expand(address) // after the input, which is escaped and so cannot name a variable
	}
	if err != nil {
		return nil, err
	}
	headers, err := envref.ExpandValues(tool.Headers)
	if err != nil {
		return nil, err
	}
	method := cmp.Or(tool.Method, http.MethodPost)
	hasBody := method != http.MethodGet && method != http.MethodHead && method != http.MethodDelete
	var body io.Reader
	if hasBody {
		body = bytes.NewReader(job.Input)
	}
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	if hasBody {
		request.Header.Set("Content-Type", "application/json")
	} else if err := addQuery(request.URL, input, tool.PathFields()); err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json, */*;q=0.5")
	if password, _ := request.URL.User.Password(); request.URL.User != nil {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	request.Header.Set("Picket-Job-Id", job.JobID)
	request.Header.Set("Picket-Principal", job.Principal)
	request.Header.Set("Picket-Scope", asciiJSON(job.Scope))
	if traceparent := job.Traceparent(schema.ToolJobID(job.JobID)); traceparent != "" {
		request.Header.Set("Traceparent", traceparent)
	}
	return request, nil
}

// addQuery repeats a key for each element of a list, and leaves out nulls.
func addQuery(address *url.URL, input jsonv.Value, inPath []string) error {
	fixed, query := address.Query(), url.Values{}
	for key, member := range input.Members() {
		name, values := key.Text(), []jsonv.Value{member}
		if slices.Contains(inPath, name) || member.Kind() == jsonv.Null {
			continue
		}
		for set := range fixed {
			if strings.EqualFold(set, name) {
				return errors.New("the input has a field that the tool's URL sets itself")
			}
		}
		if member.Kind() == jsonv.Array {
			values = slices.Collect(member.Elements())
		}
		for _, value := range values {
			query.Add(name, value.Text())
		}
	}
	address.RawQuery = strings.Trim(address.RawQuery+"&"+query.Encode(), "&")
	return nil
}

// asciiJSON escapes what a header cannot be trusted to carry.
func asciiJSON(text []byte) string {
	var escaped strings.Builder
	for _, r := range string(text) {
		if r <= '~' {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}
