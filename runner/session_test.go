package runner

import (
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sched/sched/internal/job"
)

func TestSessionVariablesFollowLoginState(t *testing.T) {
	root := t.TempDir()
	directory := root + "/" + strconv.Itoa(os.Geteuid())
	environment := &Environment{RuntimeRoot: root}
	spec := job.NewSpec("notify")
	expectVariables := func(expected ...string) {
		t.Helper()
		command, err := environment.Command(&spec, &job.Run{})
		variables := slices.DeleteFunc(command.Env, func(variable string) bool {
			return !strings.HasPrefix(variable, "XDG_") && !strings.HasPrefix(variable, "DBUS_")
		})
		if err != nil || !slices.Equal(variables, expected) {
			t.Errorf("got %q and %v, expected %q", variables, err, expected)
		}
	}
	expectVariables()

	if err := os.Mkdir(directory, 0o700); err != nil {
		t.Fatal(err)
	}
	expectVariables("XDG_RUNTIME_DIR=" + directory)

	t.Chdir(directory) // The whole path may be too long for a socket address.
	bus, err := net.Listen("unix", "bus")
	if err != nil {
		t.Fatal(err)
	}
	expectVariables("XDG_RUNTIME_DIR="+directory, "DBUS_SESSION_BUS_ADDRESS=unix:path="+directory+"/bus")

	bus.Close()
	spec.Env = map[string]string{"XDG_RUNTIME_DIR": "/declared"}
	expectVariables("XDG_RUNTIME_DIR="+directory, "XDG_RUNTIME_DIR=/declared")
}

func TestOtherUserGetsNoForeignSession(t *testing.T) {
	root, otherUID := t.TempDir(), os.Geteuid()+1
	if err := os.Mkdir(root+"/"+strconv.Itoa(otherUID), 0o700); err != nil {
		t.Fatal(err)
	}
	environment := &Environment{RuntimeRoot: root, Inherited: []string{"XDG_RUNTIME_DIR=/run/user/0", "A=1", "DBUS_SESSION_BUS_ADDRESS=x"}}
	if variables := environment.listBaseVariables(otherUID); !slices.Equal(variables, []string{"A=1"}) {
		t.Errorf("got %q, expected only A=1", variables)
	}
}
