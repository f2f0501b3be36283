package mcpstdio

import "testing"

// Finder returns a client's search for its dispatcher, as each request makes it.
func Finder(t *testing.T, config Config) func() error {
	m := newMesh(t.Context(), config)
	t.Cleanup(m.leave)
	return func() error {
		_, err := m.find()
		return err
	}
}
