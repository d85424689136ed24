//go:build vm

// Package vm tests the deb package on a real systemd, in QEMU:
//
//	go test -tags vm -timeout 0 -v ./internal/test/vm
//
// docs/reliability.md lists what it needs and what it checks.
package vm
