//go:build unix

package policy

import (
	"time"

	"golang.org/x/sys/unix"
)

// stampGrain outlasts a tick of any file system's clock. A second write within one tick
// would leave the stamp as it was.
const stampGrain = 3 * time.Second

// stampOf goes by the inode's time of change, which no program can set. It opens the file,
// since NFS answers a mere stat from its cache.
func stampOf(path string) stamp {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0) // it may have become a pipe
	if err != nil {
		return stamp{}
	}
	defer unix.Close(fd)
	var info unix.Stat_t
	if unix.Fstat(fd, &info) != nil || time.Since(time.Unix(info.Ctim.Unix())) < stampGrain {
		return stamp{}
	}
	return stamp{device: uint64(info.Dev), inode: info.Ino, size: info.Size, changed: info.Ctim.Nano()} //nolint:unconvert // on macOS it is 32 bits
}
