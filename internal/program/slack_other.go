//go:build !linux

package program

func relaxTimers() {}
