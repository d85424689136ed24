package clitest

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Scripts is a directory of testscript files. Each runs in its own HOME and
// SCHED_HOME, in UTC, with sched on its PATH, and has its runners stopped at
// the end. Besides testscript's own commands there are:
//
//	[!] sched ARG...                   the same as exec sched
//	exits CODE PROGRAM ARG...          run a program that must exit with CODE
//	[!] wait-until [-count=N] REGEXP PROGRAM ARG...
//	                                   run a program until its stdout matches (at least N times; with !, no longer)
//	[!] json PATH REGEXP               match the whole of a value in the JSON on stdout; PATH is like 0.last.status,
//	                                   '#' (quoted) is a length, and * selects every item, joined by spaces
//	capture NAME REGEXP                set a variable to the first group of a match in stdout
//	[!] terminal [-cols=N] [-type=LINE]... PROGRAM ARG...
//	                                   run a program on a terminal that ignores queries; its output is stdout
//	require PROGRAM...                 skip without these programs, or fail if CI is true
//
// The conditions [root] and [postgres] test the user and the store.
type Scripts struct {
	Dir string
	// Store, if set, returns the URL of an empty shared store for one script. Functions passed to env.Defer run
	// after the runners have stopped.
	Store func(env *testscript.Env) (string, error)
	// Commands are additional script commands.
	Commands map[string]Command
}

// Command implements a script command. negated is true if it is prefixed with !.
type Command = func(ts *testscript.TestScript, negated bool, args []string)

// Run runs each script as a parallel subtest.
func (s Scripts) Run(t *testing.T) {
	binary := Binary(t)
	commands := map[string]Command{
		"sched": runSched, "exits": expectExitCode, "wait-until": waitUntil, "json": matchJSON,
		"capture": captureVariable, "terminal": runOnTerminal, "require": requirePrograms,
	}
	maps.Copy(commands, s.Commands)
	testscript.Run(t, testscript.Params{
		Dir:                s.Dir,
		Cmds:               commands,
		Setup:              func(env *testscript.Env) error { return s.setup(env, binary) },
		Condition:          s.evaluateCondition,
		RequireUniqueNames: true,
	})
}

func (s Scripts) evaluateCondition(name string) (bool, error) {
	switch name {
	case "root":
		if os.Geteuid() != 0 && os.Getenv("CI") == "true" {
			return false, fmt.Errorf("with CI=true the tests must run as root, not as uid %d", os.Geteuid())
		}
		return os.Geteuid() == 0, nil
	case "postgres":
		return s.Store != nil, nil
	}
	return false, fmt.Errorf("unknown condition %q", name)
}

func (s Scripts) setup(env *testscript.Env, binary string) error {
	home, schedHome := filepath.Join(env.WorkDir, "home"), filepath.Join(env.WorkDir, "state")
	env.Values[testKey{}] = env.T()
	env.Setenv("HOME", home)
	env.Setenv("SCHED_HOME", schedHome)
	env.Setenv("TZ", "UTC")
	env.Setenv("SCHED_CGROUP", "off") // Tests must not modify the machine's cgroups.
	env.Setenv("PATH", filepath.Dir(binary)+string(filepath.ListSeparator)+env.Getenv("PATH"))
	if s.Store != nil {
		url, err := s.Store(env)
		if err != nil {
			return err
		}
		env.Setenv("SCHED_STORE", url)
	}
	vars := env.Vars
	env.Defer(func() {
		for _, dir := range findHomes(env.WorkDir, schedHome) {
			stop := exec.Command(binary, "stop", "--now", "--home", dir)
			stop.Env = vars
			if out, err := stop.CombinedOutput(); err != nil {
				env.T().Log("stopping the runner of ", dir, ": ", err, "\n", string(out))
			}
		}
	})
	return os.MkdirAll(home, 0o700)
}

// findHomes returns defaultHome if it exists, and each other directory under workDir that contains sched.db.
func findHomes(workDir, defaultHome string) (homes []string) {
	// Ignore errors: a runner in an unreadable directory cannot be stopped anyway.
	_ = filepath.WalkDir(workDir, func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case path == defaultHome:
			homes = append(homes, defaultHome)
		case entry != nil && entry.Name() == "sched.db" && filepath.Dir(path) != defaultHome:
			homes = append(homes, filepath.Dir(path))
		}
		return nil
	})
	return homes
}

type testKey struct{}

func requirePrograms(ts *testscript.TestScript, _ bool, programs []string) {
	for _, program := range programs {
		_, err := exec.LookPath(program)
		switch {
		case err != nil && os.Getenv("CI") == "true":
			ts.Fatalf("%s is not installed", program)
		case err != nil:
			ts.Value(testKey{}).(testscript.T).Skip(program, " is not installed")
		}
	}
}

// SkipUnlessCI skips a test whose prerequisite is missing. With CI=true it fails the test instead.
func SkipUnlessCI(t testing.TB, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(args...)
	}
	t.Skip(args...)
}
