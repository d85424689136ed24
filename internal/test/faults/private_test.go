//go:build linux

package faults

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/internal/test/wait"
)

var userCount atomic.Uint32

// newUser returns a user who has no account and no process.
func newUser(t *testing.T) *syscall.Credential {
	if os.Geteuid() != 0 {
		clitest.SkipUnlessCI(t, "this test needs root, to act as other users")
	}
	id := 40_000 + uint32(os.Getpid())%1000*20 + userCount.Add(1)%20
	return &syscall.Credential{Uid: id, Gid: id}
}

func (s *fixture) switchToNewUser() {
	s.user = newUser(s.T)
	if os.Chown(s.dir, int(s.user.Uid), int(s.user.Gid)) != nil {
		clitest.SkipUnlessCI(s, "this test needs a range of user IDs")
	}
	if r := runCommand(s.newProcess(s.Context(), "test", "-x", s.binary, "-a", "-w", s.dir)); r.code != 0 {
		clitest.SkipUnlessCI(s, "this test needs the right to act as another user, and a temporary directory that is open to one: ", r)
	}
}

func TestOtherUsersAreDenied(t *testing.T) {
	t.Parallel()
	for name, home := range map[string]string{"usual": "home", "deep": strings.Repeat("nested-path/", 15) + "home"} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			s.switchToNewUser()
			s.home = s.path(home)
			s.limits = "-c 0 && umask 0"
			s.startBackgroundRunner()
			s.addJob("secret --in 10ms --env TOKEN=hunter2", "yes $TOKEN | head -n 1000")
			wait.Until(s, "there is output in a file", func() bool { return s.countRuns("secret", job.OK) == 1 })
			s.runSched("db", "backup", "home.backup")

			for _, root := range []string{s.home, s.path("home.backup")} {
				s.requireNoError(filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
					if err == nil && info.Mode().Perm()&0o077 != 0 {
						t.Errorf("%s has the mode %v", path, info.Mode())
					}
					return err
				}))
			}

			must(os.Stat(s.socket()))
			stranger := *s
			stranger.user = newUser(t)
			keptOut := func() {
				t.Helper()
				for _, command := range []string{"list", "logs secret", "show secret --reveal", "add intruder @daily -- true", "stop"} {
					if r := stranger.trySched(strings.Fields(command)...); r.code == 0 || strings.Contains(r.out+r.err, "hunter2") {
						t.Errorf("another user's sched %s: %v", command, r)
					}
				}
			}
			keptOut()
			// The runner checks the peer's credentials even if the home and the socket are world-accessible.
			s.requireNoError(filepath.Walk(s.dir, func(path string, info fs.FileInfo, err error) error {
				if err != nil || info.Mode().IsRegular() {
					return err
				}
				return os.Chmod(path, 0o777)
			}))
			keptOut()
			if !s.readStatus().Running || strings.Contains(s.runSched("list"), "intruder") {
				t.Error("another user's command took effect")
			}
		})
	}
}
