//go:build !unix

package policy

// stampOf vouches for nothing, so every poll reads the file.
func stampOf(string) stamp { return stamp{} }
