package clitest

import (
	"bytes"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sched/sched/internal/test/wait"
)

// runOnTerminal runs a program on a pseudo-terminal, which is closed when the program exits.
func runOnTerminal(ts *testscript.TestScript, negated bool, args []string) {
	columns, args := parseIntFlag(ts, args, "-cols=", 80)
	var input strings.Builder
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-type="); args = args[1:] {
		input.WriteString(strings.TrimPrefix(args[0], "-type=") + "\n")
	}
	// testscript does not expose the whole environment, so read it from env(1).
	ts.Check(ts.Exec("env"))
	cmd := exec.Command("/usr/bin/env", args...)
	cmd.Env = append([]string{"TERM=xterm"}, strings.Split(strings.TrimSpace(ts.ReadFile("stdout")), "\n")...)
	cmd.Dir = ts.MkAbs(".")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(columns), Rows: 24})
	ts.Check(err)
	defer terminal.Close()
	defer time.AfterFunc(wait.Timeout, func() { _ = cmd.Process.Kill() }).Stop()
	_, err = terminal.WriteString(input.String())
	ts.Check(err)
	screen, _ := io.ReadAll(terminal) // On Linux, the read fails with EIO at the end of the output.
	_, err = ts.Stdout().Write(bytes.ReplaceAll(screen, []byte("\r\n"), []byte("\n")))
	ts.Check(err)
	if err := cmd.Wait(); (err != nil) != negated {
		ts.Fatalf("the program exited with %v", cmd.ProcessState)
	}
}
