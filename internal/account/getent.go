package account

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

const (
	queryTimeout = 10 * time.Second
	// exitKeyNotFound is getent's exit code for a key that no source has.
	exitKeyNotFound = 2
)

// queryPasswd returns the account that has key as its name or uid, without its groups.
func queryPasswd(key string) (*Account, error) {
	output, err := runProgram("getent", "passwd", key)
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	if hasExited && exit.ExitCode() == exitKeyNotFound || errors.Is(err, exec.ErrNotFound) {
		return nil, UnknownUserError(key)
	} else if err != nil {
		return nil, fmt.Errorf("look up user %q: %w", key, err)
	}
	line, _, _ := strings.Cut(output, "\n")
	fields := strings.Split(line, ":")
	if len(fields) < 7 {
		return nil, fmt.Errorf("look up user %q: getent passwd printed %d fields, expected 7", key, len(fields))
	}
	ids, err := parseIDs(fields[2:4])
	if err != nil {
		return nil, fmt.Errorf("user %q has an invalid user or group id: %w", key, err)
	}
	return &Account{Name: fields[0], Home: fields[len(fields)-2], UID: ids[0], GID: ids[1]}, nil
}

// queryGroups returns the groups of the named user, from every source.
func queryGroups(name string) ([]uint32, error) {
	if runtime.GOOS == "darwin" {
		return nil, nil // There os/user asks the system's directory, even without cgo.
	}
	output, err := runProgram("getent", "initgroups", name)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		output, err = runProgram("id", "-G", name) // Only glibc's getent has initgroups.
	} else {
		output = strings.TrimPrefix(output, name)
	}
	if err != nil {
		return nil, fmt.Errorf("look up the groups of user %q: %w", name, err)
	}
	groups, err := parseIDs(strings.Fields(output))
	if err != nil {
		return nil, fmt.Errorf("look up the groups of user %q: %w", name, err)
	}
	return groups, nil
}

// runProgram returns the standard output of a program that is on the PATH or in /usr/bin.
func runProgram(program string, args ...string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		if path, err = exec.LookPath("/usr/bin/" + program); err != nil {
			return "", fmt.Errorf("%s: %w", program, exec.ErrNotFound)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	switch {
	case err == nil:
		return string(output), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s %s did not answer within %s: %w", program, args[0], queryTimeout, ctx.Err())
	}
	return "", fmt.Errorf("%s %s: %w", program, args[0], err)
}
