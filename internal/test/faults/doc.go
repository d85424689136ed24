// Package faults tests the real binary under injected faults: SIGKILL, SIGSTOP, a full disk, corrupt files
// and resource limits. The tests need Linux, and verify the files that the jobs write.
//
// Two of them have a long mode:
//
//	go test ./internal/test/faults -timeout 0 -run TestCrashes -crashes 1000
//	go test ./internal/test/faults -timeout 0 -run TestSoak -runs 500000
package faults
