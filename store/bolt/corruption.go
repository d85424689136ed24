package bolt

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// corruption is the panic value for a corrupt record or page. bbolt also panics on corrupt pages, so every
// transaction recovers anyway.
type corruption string

func corruptionf(format string, args ...any) corruption {
	return corruption(fmt.Sprintf(format, args...))
}

// historyCorruption is the panic value for a corrupt run, output or event record on an otherwise valid page. It
// does not prevent commits.
type historyCorruption string

const unreadablePage = "a page cannot be read"

// corruptRecord returns the panic value for a record of b, described by problem.
func (b bucket) corruptRecord(problem string) any {
	detail := corruptionf("a record of %s %s", buckets[b].name, problem)
	if b == runs || b == outputs || b == events {
		return historyCorruption(detail)
	}
	return detail
}

// catchHistoryCorruption calls read and returns the historyCorruption with which it panicked, or "". Other panics
// propagate.
func catchHistoryCorruption(read func()) (found historyCorruption) {
	defer func() {
		switch panicked := recover().(type) {
		case nil:
		case historyCorruption:
			found = panicked
		default:
			panic(panicked)
		}
	}()
	read()
	return ""
}

// errorFromPanic returns a *CorruptError if the file at path caused the panic, and otherwise an *InternalError. It must
// be called by the deferred function that recovered, while the panicking frames are still on the stack.
func errorFromPanic(path string, panicked any) error {
	switch value := panicked.(type) {
	case corruption:
		return &CorruptError{Path: path, Detail: string(value)}
	case historyCorruption:
		return &CorruptError{Path: path, Detail: string(value), HistoryOnly: true}
	case interface{ Addr() uintptr }: // a memory fault in the file's mapping
		return &CorruptError{Path: path, Detail: unreadablePage}
	}
	if panicStartedInBbolt() {
		return &CorruptError{Path: path, Detail: unreadablePage}
	}
	return &InternalError{Path: path, Value: panicked, Stack: debug.Stack()}
}

// panicStartedInBbolt reports whether the first panic on the stack was raised
// by bbolt, or by the standard library on its behalf.
func panicStartedInBbolt() (inBbolt bool) {
	callers := make([]uintptr, 128)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	searching := false
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		root, _, hasSlash := strings.Cut(frame.Function, "/")
		switch {
		case frame.Function == "runtime.gopanic": // a later match is an earlier panic
			searching = true
		case searching && hasSlash && strings.Contains(root, "."): // not the standard library
			searching = false
			inBbolt = strings.HasPrefix(frame.Function, "go.etcd.io/bbolt")
		}
	}
	return inBbolt
}
