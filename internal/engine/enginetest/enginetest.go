// Package enginetest gives a test a real ClickHouse. The test's TestMain must call
// [engine.MainIfChild] first.
package enginetest

import (
	"crypto/rand"
	"os"
	"testing"

	"github.com/picketmesh/picket/internal/engine"
	"github.com/picketmesh/picket/internal/freeport"
)

// Server is an engine that ends with its test. Its Config gives its URLs.
type Server struct {
	engine.Config
	*engine.Server
}

// Start starts an empty engine. It fails the test if the library cannot be had.
func Start(t testing.TB) *Server {
	t.Helper()
	server := &Server{Config: Config(t)}
	server.Restart(t)
	return server
}

// Restart stops the engine if it runs, and starts it on the same folder and ports.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	if s.Server != nil {
		s.Stop()
	}
	server, err := engine.Start(t.Context(), s.Config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	s.Server = server
}

// Config returns the settings of an engine with a temporary folder and free ports.
func Config(t testing.TB) engine.Config {
	t.Helper()
	library, err := engine.Library(t.Context(), os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	ports, err := freeport.Find(2)
	if err != nil {
		t.Fatal(err)
	}
	return engine.Config{
		Library: library, Dir: t.TempDir(), Port: ports[0], HTTPPort: ports[1],
		AdminPassword: rand.Text(), WriterPassword: rand.Text(), ReaderPassword: rand.Text(),
	}
}
