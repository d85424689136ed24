//go:build !linux

package zonewatch

// watchPaths returns no events, which makes Watch poll.
func watchPaths([]string) (events <-chan struct{}, stop func()) { return nil, func() {} }
