package printable_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/picketmesh/picket/internal/printable"
)

func TestText(t *testing.T) {
	got := printable.Text("é 日本\r\n\x1b[2J\u009b\u202e\x7f")
	if want := `é 日本\r\n\x1b[2J\u009b\u202e\x7f`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJSONPrintsAndKeepsItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\x7f\u0085\u2028\U000e0041"
		compact, _ := json.Marshal(text)
		escaped := printable.AppendJSON(nil, compact)
		var back string
		if err := json.Unmarshal(escaped, &back); err != nil || back != text {
			t.Fatalf("%s reads as %q, %v", escaped, back, err)
		}
		if strings.ContainsFunc(string(escaped), func(r rune) bool { return !strconv.IsGraphic(r) }) {
			t.Fatalf("%q does not print", escaped)
		}
	})
}
