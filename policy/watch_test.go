package policy_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/picketmesh/picket/policy"
)

func TestWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := load(t, shop(t))
		in := func(name string) string { return filepath.Join(filepath.Dir(first.Path), name) }
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		write := func(name, content string) { must(os.WriteFile(in(name), []byte(content), 0o644)) }
		events := make(chan string, 16)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go policy.Watch(ctx, first, func(p *policy.Policy) {
			events <- "applied " + p.Agents["support"].Instructions[:4] + strings.Repeat(" +extra", len(p.Tools)-len(first.Tools))
		}, func(error) { events <- "broken" })
		expect := func(want string) {
			t.Helper()
			time.Sleep(1100 * time.Millisecond)
			synctest.Wait()
			var got []string
			for len(events) > 0 {
				got = append(got, <-events)
			}
			if strings.Join(got, ", ") != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}

		expect("")
		write("prompts/next", "Move on.")
		must(os.Rename(in("prompts/next"), in("prompts/support.md")))
		expect("applied Move")

		write("tools/extra.yaml", "tools: {extra: {claims: {}, input: later.json}}")
		expect("broken")
		expect("")
		write("tools/later.json", "{}")
		expect("applied Move +extra")
		write("tools/extra.yaml", "")
		expect("broken")
		must(os.Remove(in("tools/extra.yaml")))
		expect("applied Move")

		write("prompts/support.md", "Half")
		time.Sleep(400 * time.Millisecond)
		write("prompts/support.md", "Full text.")
		expect("applied Full")

		// As Kubernetes swaps the files of a ConfigMap.
		must(os.Rename(in("prompts"), in("v1")))
		must(os.Symlink("v1", in("prompts")))
		expect("")
		must(os.Mkdir(in("v2"), 0o755))
		write("v2/support.md", "Swap text.")
		must(os.Symlink("v2", in("link")))
		must(os.Rename(in("link"), in("prompts")))
		expect("applied Swap")
	})
}
