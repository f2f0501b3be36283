package cli_test

import (
	"regexp"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// eventually PATTERN COMMAND... repeats a command until it succeeds and its output matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("no output matched %s", pattern)
}
