package clitest

import (
	"errors"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sched/sched/internal/test/wait"
)

func runSched(ts *testscript.TestScript, negated bool, args []string) {
	switch code := runProgram(ts, "sched", args); {
	case code != 0 && !negated:
		ts.Fatalf("exit code %d", code)
	case code == 0 && negated:
		ts.Fatalf("unexpected success")
	}
}

func expectExitCode(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	if code := runProgram(ts, args[1], args[2:]); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, expected %s", code, args[0])
	}
}

func runProgram(ts *testscript.TestScript, program string, args []string) int {
	err := ts.Exec(program, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

func waitUntil(ts *testscript.TestScript, negated bool, args []string) {
	count, args := parseIntFlag(ts, args, "-count=", 1)
	if len(args) < 2 {
		ts.Fatalf("usage: wait-until [-count=N] REGEXP PROGRAM ARG...")
	}
	pattern := compilePattern(ts, args[0])
	succeeded := wait.Poll(func() bool {
		runProgram(ts, args[1], args[2:])
		matched := len(pattern.FindAllStringIndex(ts.ReadFile("stdout"), count)) == count
		return matched != negated
	})
	if !succeeded {
		ts.Fatalf("timed out after %s", wait.Timeout)
	}
}

func captureVariable(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: capture NAME REGEXP")
	}
	match := compilePattern(ts, args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if len(match) < 2 {
		ts.Fatalf("no match for %#q, or no group in it", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func compilePattern(ts *testscript.TestScript, pattern string) *regexp.Regexp {
	compiled, err := regexp.Compile("(?m)" + pattern)
	ts.Check(err)
	return compiled
}

func parseIntFlag(ts *testscript.TestScript, args []string, flag string, defaultValue int) (int, []string) {
	if len(args) == 0 || !strings.HasPrefix(args[0], flag) {
		return defaultValue, args
	}
	n, err := strconv.Atoi(strings.TrimPrefix(args[0], flag))
	ts.Check(err)
	return n, args[1:]
}
