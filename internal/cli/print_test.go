package cli

import (
	"strings"
	"testing"
)

func TestPrintedJSONHoldsNoControlCharacter(t *testing.T) {
	var got strings.Builder
	const want = "[\n  \"é\\u001b[2J\\u009b2J\\u007f\\r\\n\"\n]\n"
	if err := printJSON(&got, []string{"é\x1b[2J\u009b2J\x7f\r\n"}); err != nil || got.String() != want {
		t.Errorf("got %q and %v, want %q", got.String(), err, want)
	}
}
