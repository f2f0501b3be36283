package printable_test

import (
	"testing"

	"github.com/picketmesh/picket/internal/printable"
)

func TestProse(t *testing.T) {
	if got, want := printable.Prose("a\x1b[2J\u009b\rb\r\n\té\u200c"), `a\x1b[2J\u009b\rb`+"\n\té\u200c"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
