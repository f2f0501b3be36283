package local

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"strconv"
	"time"
)

// keptPort returns the loopback port that a setting has held since the first start, so
// that services which joined the mesh find it again after a restart.
func (m *Mesh) keptPort(setting string) (int, error) {
	if port, err := strconv.Atoi(m.root.Values[setting]); err == nil {
		// What a killed mesh started takes a moment to notice and let go.
		for range 50 {
			if isFree(port) {
				return port, nil
			}
			time.Sleep(100 * time.Millisecond)
		}
		slog.Warn("another program has taken this mesh's port; restart the services that joined it", "port", port)
	}
	for range 100 {
		// Below the range that systems hand to outgoing connections, one of which could take it.
		if port := 20000 + rand.N(12000); isFree(port) {
			m.root.Values[setting] = strconv.Itoa(port)
			return port, nil
		}
	}
	return 0, errors.New("found no free port on 127.0.0.1")
}

func isFree(port int) bool {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	return err == nil && listener.Close() == nil
}
