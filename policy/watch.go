package policy

import (
	"context"
	"time"
)

const (
	pollEvery = 250 * time.Millisecond
	// settledAfter is how many polls in a row must see the same change. The first half of a
	// file can be a valid policy, and one that lacks its last guards.
	settledAfter = 3
)

// Watch follows the files of a policy until ctx ends. Once a change has settled it calls
// apply with the new policy, or else broken with its [Faults], once for each change.
// It compares contents, so it does not matter how a file was replaced.
func Watch(ctx context.Context, first *Policy, apply func(*Policy), broken func(error)) {
	w := watcher{path: first.Path, loaded: first.sources}
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if next, err := w.poll(); err != nil {
			broken(err)
		} else if next != nil {
			apply(next)
		}
	}
}

type watcher struct {
	path    string
	loaded  *sources // as the last load saw them, whether or not it failed
	pending *sources
	polls   int // that saw pending
}

// poll returns nil and no error while there is nothing new to tell.
func (w *watcher) poll() (*Policy, error) {
	now := w.loaded.again()
	if now.equal(w.loaded) {
		w.pending = nil
		return nil, nil
	}
	if w.pending == nil || !now.equal(w.pending) {
		w.pending, w.polls = now, 0
	}
	if w.polls++; w.polls < settledAfter {
		return nil, nil
	}
	read := newSources(nil)
	next, err := load(w.path, read)
	// A writer that was at work during the load may have left it a mix of two versions.
	if w.pending = nil; !read.again().equal(read) || !now.again().equal(now) {
		return nil, nil
	}
	w.loaded = read
	return next, err
}
