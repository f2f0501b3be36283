package chat

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
)

const (
	// The SDKs wait as long as Retry-After says, or else from half a second up to eight.
	retries      = 6
	longestReply = 32 << 20
)

// middleware is the type that both SDKs have for it.
type middleware = func(*http.Request, func(*http.Request) (*http.Response, error)) (*http.Response, error)

// httpClient follows no redirect, so a key and a conversation go only where the model says.
var httpClient = sync.OnceValue(func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 1024
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
})

var hints = map[int]string{
	http.StatusBadRequest:      "; the conversation may be too long for it, or it may take no tools",
	http.StatusUnauthorized:    "; check the model's key",
	http.StatusForbidden:       "; check the model's key",
	http.StatusNotFound:        "; check the model's url and name",
	http.StatusTooManyRequests: "; its rate limit or quota is used up",
}

// send keeps the SDKs' errors to itself, since they quote the URL and the server's words.
func send(ctx context.Context, f format, body []byte) ([]byte, error) {
	trying, giveUp := context.WithCancel(ctx)
	defer giveUp()
	status, failedDials := 0, 0
	reply, err := f.post(trying, body, func(request *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
		response, err := next(request)
		if status = 0; err == nil {
			status, response.Body = response.StatusCode, http.MaxBytesReader(nil, response.Body, longestReply)
		} else if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
			// Patience is for a busy server. A wrong address should be told at once.
			if failedDials++; failedDials == 2 {
				giveUp()
			}
		}
		return response, err
	})
	switch {
	case status >= http.StatusMultipleChoices:
		return nil, fmt.Errorf("the model's server answered with HTTP %d%s", status, hints[status])
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the model did not reply: %w", ctx.Err())
	case status == 0:
		return nil, errors.New("the model's server could not be reached; check the model's url")
	}
	return nil, errors.New("the model's reply broke off, or is larger than 32 MiB")
}
