package httpapi

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"
)

const (
	// Most requests are answered sooner than this, and so cost no second read.
	watchAfter = 50 * time.Millisecond
	// How long a caller that is still sending has to notice its reply.
	linger = 2 * time.Second
)

// callers is a listener whose connections are each a [*caller].
type callers struct{ net.Listener }

func (l callers) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &caller{Conn: conn, watching: make(chan chan readAhead, 1)}
	c.ctx, c.hungUp = context.WithCancel(context.Background())
	c.watcher = time.AfterFunc(time.Hour, c.awaitHangUp)
	c.watcher.Stop()
	return c, nil
}

// caller is a connection that notices when its other end hangs up, which fasthttp does not.
type caller struct {
	net.Conn
	ctx    context.Context // ends at a hang-up
	hungUp context.CancelFunc
	unread atomic.Bool // its last request was answered while more of it may be on the way

	readBy, writeBy time.Time

	watcher  *time.Timer
	watching chan chan readAhead // from the watcher, once it has begun
	ahead    chan readAhead      // what the next Read must return first, if anything
}

type readAhead struct {
	first []byte
	err   error
}

// watch ends ctx if the caller hangs up before unwatch. Nothing may read in between.
func (c *caller) watch() (watched bool) {
	if c.ahead != nil {
		return false // the request was sent before its predecessor's reply, and that watch goes on
	}
	c.watcher.Reset(watchAfter)
	return true
}

func (c *caller) unwatch() {
	if !c.watcher.Stop() {
		c.ahead = <-c.watching
	}
}

// awaitHangUp makes the read that the server would make next, early.
func (c *caller) awaitHangUp() {
	_ = c.SetReadDeadline(time.Time{}) // if this fails, so does the read
	ahead, first := make(chan readAhead, 1), make([]byte, 1)
	c.watching <- ahead
	n, err := c.Conn.Read(first)
	if err != nil {
		c.hungUp()
	}
	ahead <- readAhead{first[:n], err}
}

func (c *caller) Read(p []byte) (int, error) {
	if c.ahead == nil || len(p) == 0 {
		return c.Conn.Read(p)
	}
	read := <-c.ahead
	c.ahead = nil
	return copy(p, read.first), read.err
}

func (c *caller) SetReadDeadline(t time.Time) error {
	return move(&c.readBy, t, c.Conn.SetReadDeadline)
}

func (c *caller) SetWriteDeadline(t time.Time) error {
	return move(&c.writeBy, t, c.Conn.SetWriteDeadline)
}

// move leaves a deadline that is within a second of the new one, since the server sets three for each request.
func move(deadline *time.Time, to time.Time, set func(time.Time) error) error {
	if to.Sub(*deadline).Abs() < time.Second {
		return nil
	}
	*deadline = to
	return set(to)
}

// Close first takes in what is still being sent, since a reset would destroy the reply.
func (c *caller) Close() error {
	c.hungUp()
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.unread.Load() && half.CloseWrite() == nil {
		_ = c.Conn.SetReadDeadline(time.Now().Add(linger))
		_, _ = io.Copy(io.Discard, c.Conn) // however it ends
	}
	return c.Conn.Close()
}
