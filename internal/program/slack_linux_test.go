package program

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) {
	if os.Getenv("BE_A_PROGRAM") == "" {
		os.Exit(m.Run())
	}
	report := func(_ *cobra.Command, args []string) {
		slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
		input, _ := io.ReadAll(os.Stdin)
		fmt.Printf("%d %d %q %s", os.Getpid(), slack, args, input)
	}
	root := &cobra.Command{Use: "program"}
	root.AddCommand(&cobra.Command{Use: "once", Run: report}, &cobra.Command{Use: "serve", Run: report, Annotations: Service})
	Main(root)
}

func TestOnlyAServiceRelaxesItsTimers(t *testing.T) {
	runtime.LockOSThread() // children get this thread's slack
	if err := unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(usualSlack), 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		command, keep string
		want          int
	}{{"serve", "", 500_000}, {"serve", "1", 50_000}, {"once", "", 50_000}} {
		cmd := exec.Command(os.Args[0], "--data", "d", c.command, "a b")
		cmd.Env, cmd.Stdin = append(os.Environ(), "BE_A_PROGRAM=1", keepSlack+"="+c.keep), strings.NewReader("input")
		got, err := cmd.Output()
		if want := fmt.Sprintf(`%d %d ["a b"] input`, cmd.Process.Pid, c.want); err != nil || string(got) != want {
			t.Errorf("%+v: got %s (%v), want %s", c, got, err, want)
		}
	}
}
