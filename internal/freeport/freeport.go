// Package freeport finds ports for servers that a test must name before it starts them.
// A server that can take a listener, or port 0, should be given that instead.
package freeport

import "net"

// Find returns n different loopback ports that were free a moment ago.
func Find(n int) ([]int, error) {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held to the end, so that none is found twice
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}
