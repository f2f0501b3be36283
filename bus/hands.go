package bus

import (
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

// hands work on a queue's messages, so many at a time. A goroutine stays for the next
// message, since a new one would have to grow its stack again.
type hands struct {
	handle  func(signed []byte, lease *lease)
	busy    chan struct{}
	idle    chan jetstream.Msg // nil sends one home
	running sync.WaitGroup
}

func newHands(concurrency int, handle func([]byte, *lease)) *hands {
	return &hands{handle: handle, busy: make(chan struct{}, concurrency), idle: make(chan jetstream.Msg)}
}

func (h *hands) free() int { return cap(h.busy) - len(h.busy) }

func (h *hands) start(message jetstream.Msg) {
	h.busy <- struct{}{}
	if !h.offer(message) {
		h.running.Go(func() {
			for ; message != nil; message = <-h.idle {
				h.work(message)
			}
		})
	}
}

func (h *hands) offer(message jetstream.Msg) (taken bool) {
	select {
	case h.idle <- message:
		return true
	default:
		return false
	}
}

func (h *hands) work(message jetstream.Msg) {
	lease := newLease(message)
	defer func() { // even if a user's handler ends its goroutine
		lease.end()
		<-h.busy
	}()
	h.handle(message.Data(), lease)
}

// dismissIdle keeps a burst from costing memory for ever.
func (h *hands) dismissIdle() {
	for h.offer(nil) {
		continue
	}
}

// finish waits for the messages in hand.
func (h *hands) finish() {
	close(h.idle)
	h.running.Wait()
}
