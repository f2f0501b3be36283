package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/picketmesh/picket/internal/enforcer"
	"github.com/picketmesh/picket/jsonv"
	"github.com/picketmesh/picket/schema"
	"github.com/picketmesh/picket/scope"
)

var (
	errTooLarge  = enforcer.Reject(http.StatusRequestEntityTooLarge, "the body is larger than 4 MiB")
	errNotObject = enforcer.Reject(http.StatusBadRequest, "the body must be a JSON object")
	// What is wrapped around this may quote the body, and is not recorded.
	errMisfit = enforcer.Reject(http.StatusBadRequest, "the body does not fit this route")
)

// body is the request's one strict parse. levels is how deep in it an input lies.
func (x *exchange) body(levels int) (jsonv.Value, error) {
	var text []byte
	var err error
	if x.ContentLength >= 0 {
		text = make([]byte, x.ContentLength) // within the limit, since the request got in
		_, err = io.ReadFull(x.Body, text)
	} else if text, err = io.ReadAll(io.LimitReader(x.Body, schema.MaxBody+1)); len(text) > schema.MaxBody {
		return jsonv.Value{}, errTooLarge
	}
	if err != nil {
		return jsonv.Value{}, enforcer.Reject(http.StatusBadRequest, "the body ended early")
	}
	body, err := jsonv.ParseEnvelope(bytes.TrimPrefix(text, []byte("\ufeff")), levels)
	if err != nil {
		return body, enforcer.Reject(http.StatusBadRequest, "%s", err)
	}
	if body.Kind() != jsonv.Object {
		return body, errNotObject
	}
	return body, nil
}

type (
	texts  map[string]*string
	values map[string]*jsonv.Value
)

// fields picks a body apart without copying it or parsing it again.
func (x *exchange) fields(texts texts, values values) error {
	body, err := x.body(1)
	if err != nil {
		return err
	}
	for key, member := range body.Members() {
		if into := values[string(key.TextBytes())]; into != nil {
			*into = member
		} else if into := texts[string(key.TextBytes())]; into == nil {
			return unknownKey(key.Text())
		} else if *into = member.Text(); member.Kind() != jsonv.String {
			return fmt.Errorf("%w: %s must be a string", errMisfit, key.Text())
		}
	}
	return nil
}

// An unknown key is an error because a misspelt read_only or scope would otherwise open a wider flow.
func unknownKey(key string) error {
	return fmt.Errorf("%w: it takes no key %q", errMisfit, scope.Clip(key))
}

func decode[T any](x *exchange) (request T, err error) {
	body, err := x.body(1)
	if err != nil {
		return request, err
	}
	err = body.Decode(&request, json.RejectUnknownMembers(true))
	misfit, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return request, err
	case errors.Is(err, json.ErrUnknownName):
		return request, unknownKey(misfit.JSONPointer.LastToken())
	case misfit.Err != nil:
		return request, fmt.Errorf("%w: %s: %w", errMisfit, scope.Clip(misfit.JSONPointer.LastToken()), misfit.Err)
	}
	return request, fmt.Errorf("%w: %s has the wrong type", errMisfit, scope.Clip(misfit.JSONPointer.LastToken()))
}
