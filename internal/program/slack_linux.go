package program

import (
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	keepSlack                = "PICKET_KEEP_TIMER_SLACK"
	usualSlack, relaxedSlack = 50 * time.Microsecond, 500 * time.Microsecond
)

// relaxTimers lets the kernel be half a millisecond late in waking this process. Go's monitor
// thread otherwise wakes some 14,000 times a second under load, which costs about a twelfth of
// two busy cores. It has started by now, and a thread keeps the slack that it was born with, so
// the program replaces itself with itself. If any step fails it goes on as it is.
func relaxTimers() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err != nil || time.Duration(slack) != usualSlack || os.Getenv(keepSlack) != "" {
		return
	}
	if self, err := os.Executable(); err == nil && unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(relaxedSlack), 0, 0, 0) == nil {
		_ = os.Setenv(keepSlack, "1") // so that it cannot go round for ever
		_ = unix.Exec(self, os.Args, os.Environ())
	}
}
