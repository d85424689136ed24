package initsystem

import (
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

// stubMachine is a Machine in a temporary directory, with only stub programs on PATH.
type stubMachine struct {
	Machine
	t   *testing.T
	bin string
}

func newStubMachine(t *testing.T, manager Manager) *stubMachine {
	root := t.TempDir()
	s := &stubMachine{Machine{Manager: manager, Root: root, UserHome: root + "/me", UserConfig: root + "/me/.config", UID: os.Geteuid()}, t, t.TempDir()}
	t.Setenv("PATH", s.bin)
	s.writeStub("systemctl", "")
	s.writeStub("launchctl", `[ "$1" != print ]`)
	s.writeStub("loginctl", "echo Linger=yes")
	return s
}

func (s *stubMachine) writeStub(name, body string) {
	script := fmt.Sprintf("#!/bin/sh\necho %s \"$@\" >>'%s/calls'\n%s\n", name, s.bin, body)
	must(s.t, os.WriteFile(filepath.Join(s.bin, name), []byte(script), 0o700))
}

func (s *stubMachine) expectCalls(expected ...string) {
	s.t.Helper()
	got, _ := os.ReadFile(s.bin + "/calls")
	os.Remove(s.bin + "/calls")
	if string(got) != strings.Join(expected, "\n")+"\n" {
		s.t.Errorf("calls:\n%swant:\n%s", got, strings.Join(expected, "\n"))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var testRunner = Runner{Program: "/usr/bin/sched", Await: time.Minute}

func TestSystemdLifeCycle(t *testing.T) {
	for scope, expected := range map[Scope]struct{ path, systemctl string }{
		User:   {"/me/.config/systemd/user/sched.service", "systemctl --user "},
		System: {"/etc/systemd/system/sched.service", "systemctl --no-ask-password "},
	} {
		s, home := newStubMachine(t, Systemd{}), t.TempDir()
		if s.Installed(home) != nil {
			t.Fatal("installed before Install")
		}
		must(t, s.Unit(home, scope).Install(t.Context(), testRunner))
		u := s.Installed(home)
		if u == nil || u.Path != s.Root+expected.path || u.Scope != scope {
			t.Fatalf("installed: %+v", u)
		}
		must(t, u.Start(t.Context()))
		must(t, u.Uninstall(t.Context()))
		s.expectCalls(expected.systemctl+"daemon-reload", expected.systemctl+"enable sched.service", expected.systemctl+"start sched.service",
			expected.systemctl+"disable --now sched.service", expected.systemctl+"daemon-reload")
		if s.Installed(home) != nil {
			t.Error("still installed")
		}
	}
}

func TestLaunchdLifeCycle(t *testing.T) {
	s, home := newStubMachine(t, Launchd{}), t.TempDir()
	u := s.Unit(home, System)
	const query, bootout = "launchctl print system/local.sched", "launchctl bootout system/local.sched"
	bootstrap := "launchctl bootstrap system " + s.Root + "/Library/LaunchDaemons/local.sched.plist"
	must(t, u.Install(t.Context(), testRunner))
	must(t, u.Start(t.Context()))
	s.expectCalls("launchctl enable system/local.sched", query, query, bootstrap)
	if log, err := os.Stat(home + "/runner.log"); err != nil || log.Mode().Perm() != 0o600 {
		t.Errorf("runner.log: %v, %v", log, err)
	}
	if expected := "<key>StandardErrorPath</key><string>" + home + "/runner.log</string>"; !strings.Contains(u.Render(testRunner), expected) {
		t.Errorf("the plist lacks %s", expected)
	}

	// The loaded job has the definition of an earlier install.
	s.writeStub("launchctl", "")
	must(t, u.Start(t.Context()))
	s.expectCalls(query, query, bootout, bootstrap)

	s.writeStub("launchctl", "echo state = running")
	must(t, u.Start(t.Context()))
	must(t, u.Uninstall(t.Context()))
	s.expectCalls(query, query, bootout)
	if s.Installed(home) != nil {
		t.Error("still installed")
	}
}

func TestEachHomeHasItsOwnUnit(t *testing.T) {
	s, dir := newStubMachine(t, Systemd{}), t.TempDir()
	must(t, os.Symlink(dir, s.Root+"/link"))
	for _, home := range []string{dir + "/first", dir + "/second", dir + "/first"} {
		must(t, s.Unit(home, User).Install(t.Context(), testRunner))
	}
	must(t, os.Mkdir(dir+"/second", 0o700))
	first, second := s.Installed(dir+"/first"), s.Installed(s.Root+"/link/second/")
	if first == nil || second == nil || first.Name != "sched.service" || !strings.HasPrefix(second.Name, "sched-") {
		t.Errorf("units: %+v and %+v", first, second)
	}
	if u := s.Installed(dir + "/third"); u != nil {
		t.Errorf("a third home has %+v", u)
	}
}

func TestFailedInstallIsRolledBack(t *testing.T) {
	s, home := newStubMachine(t, Systemd{}), t.TempDir()
	s.writeStub("systemctl", "echo Failed to connect to bus >&2; exit 1")
	err := s.Unit(home, User).Install(t.Context(), testRunner)
	if err == nil || !strings.Contains(err.Error(), "Failed to connect to bus") || s.Installed(home) != nil {
		t.Errorf("error %v, installed %+v", err, s.Installed(home))
	}
}

func TestStartupProblems(t *testing.T) {
	s := newStubMachine(t, Systemd{})
	u := s.Unit(t.TempDir(), User)
	if found := u.FindStartupProblems(t.Context()); len(found) != 0 {
		t.Errorf("all is well, but: %v", found)
	}
	s.writeStub("systemctl", "echo disabled; exit 1")
	s.writeStub("loginctl", "echo Linger=no")
	found := u.FindStartupProblems(t.Context())
	if len(found) != 2 || !strings.Contains(found[0].Description, "not enabled") || !strings.HasPrefix(found[1].Remedy, "loginctl enable-linger ") {
		t.Errorf("found: %v", found)
	}
}

func TestOutdated(t *testing.T) {
	for _, manager := range []Manager{Systemd{}, Launchd{}} {
		u := newStubMachine(t, manager).Unit(t.TempDir(), User)
		must(t, u.Install(t.Context(), testRunner))
		if u.Outdated(testRunner) || !u.Outdated(Runner{Program: "/usr/bin/sch"}) || !u.Outdated(Runner{Program: testRunner.Program, Await: time.Hour}) {
			t.Errorf("%T misjudges its unit", manager)
		}
	}
}

func TestFlagsAreReadBack(t *testing.T) {
	for _, manager := range []Manager{Systemd{}, Launchd{}} {
		u := newStubMachine(t, manager).Unit(t.TempDir(), User)
		flags := []string{"--node=a", "--label=zone=北京", "--label=gpu"}
		must(t, u.Install(t.Context(), Runner{Program: "/bin/sched", Flags: flags}))
		if got := append(u.Flags("node"), u.Flags("label")...); !slices.Equal(got, flags) {
			t.Errorf("%T: %q", manager, got)
		}
	}
}

func TestTheStopTimeoutCoversTheLongestAwait(t *testing.T) {
	catalog, slow := job.NewCatalog(), job.NewPool("slow")
	slow.Await = time.Hour
	catalog.Pools["slow"] = slow
	runner, err := NewRunner(catalog)
	must(t, err)
	content := Machine{Manager: Systemd{}, Root: t.TempDir()}.Unit(t.TempDir(), System).Render(runner)
	for _, line := range []string{"TimeoutStopSec=3660", "KillMode=process", "OOMPolicy=continue"} {
		if !strings.Contains(content, "\n"+line+"\n") {
			t.Errorf("no %s in:\n%s", line, content)
		}
	}
}

var specialCharacterNames = []string{"plain", "two words", "100%h", "$HOME ${x}", `it's "so"`, `back\slash`, "a;b ; c", "备份", "new\nline", "<a&b>"}

// systemd-analyze finds the executable only if it parses the quoted path correctly.
func TestSystemdAcceptsTheUnit(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("systemd-analyze is not installed")
	}
	dir := t.TempDir()
	verify := exec.Command("systemd-analyze", "verify")
	for i, name := range specialCharacterNames {
		home := filepath.Join(dir, name)
		must(t, os.Mkdir(home, 0o700))
		must(t, os.WriteFile(home+"/sched", []byte("#!/bin/sh\n"), 0o700))
		for _, scope := range []Scope{User, System} {
			file := fmt.Sprintf("%s/odd-%s-%d.service", dir, scope, i)
			content := Machine{Manager: Systemd{}, Root: dir, UserConfig: dir}.Unit(home, scope).Render(Runner{Program: home + "/sched"})
			must(t, os.WriteFile(file, []byte(content), 0o644))
			verify.Args = append(verify.Args, file)
		}
	}
	if out, err := verify.CombinedOutput(); err != nil || strings.Contains(string(out), "odd-") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestCommandLine(t *testing.T) {
	for expected, args := range map[string][]string{
		`/bin/sched --home /srv/x`:                      {"/bin/sched", "--home", "/srv/x"},
		`"/a b/sched" 5%%h $$x "\"\\" "\x0a" ";" ""`:    {"/a b/sched", "5%h", "$x", `"\`, "\n", ";", ""},
		`/bin/sh -c "exec \"$$0\" \"$$@\"" "/o'k/s" go`: {"/o'k/s", "go"},
	} {
		if got := formatCommandLine(args); got != expected {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}

func TestPlistEscapesSpecialCharacters(t *testing.T) {
	for _, name := range specialCharacterNames {
		var plist struct {
			Args []string `xml:"dict>array>string"`
		}
		runner := Runner{Program: "/" + name + "/sched", Flags: []string{"--node", "a"}}
		content := Machine{Manager: Launchd{}, Root: t.TempDir()}.Unit("/"+name, System).Render(runner)
		must(t, xml.Unmarshal([]byte(content), &plist))
		if expected := []string{runner.Program, "daemon", "--home", "/" + name, "--node", "a"}; !slices.Equal(plist.Args, expected) {
			t.Errorf("got %q, expected %q", plist.Args, expected)
		}
	}
}

func TestUserUnitsNeverGoUnderTheWorkingDirectory(t *testing.T) {
	t.Setenv("HOME", "/home/someone")
	t.Setenv("XDG_CONFIG_HOME", "relative")
	if machine, _ := DetectMachine(); machine.UserConfig != "/home/someone/.config" {
		t.Errorf("got %q", machine.UserConfig)
	}
}

func TestRefusedStartAdvisesSudo(t *testing.T) {
	s := newStubMachine(t, Systemd{})
	s.writeStub("systemctl", "echo Interactive authentication required. >&2; exit 1")
	for _, c := range []struct {
		uid         int
		scope       Scope
		expectsSudo bool
	}{{1000, System, true}, {1000, User, false}, {0, System, false}} {
		s.UID = c.uid
		err := s.Unit(t.TempDir(), c.scope).Start(t.Context())
		if err == nil || strings.HasSuffix(err.Error(), "sudo systemctl start sched.service") != c.expectsSudo {
			t.Errorf("uid %d, %s unit: %v", c.uid, c.scope, err)
		}
	}
}

func TestUnitRequiresMountsOfHomeAndLinkTarget(t *testing.T) {
	directory := resolveSymlinks(t.TempDir())
	must(t, os.Mkdir(directory+"/target", 0o700))
	must(t, os.Symlink("target", directory+"/link"))
	for home, expected := range map[string]string{
		"/data/100% $x":           `"/data/100%% $x" /opt/sched`,
		"/data/new\nline/state":   "/data /opt/sched",
		directory + "/link/state": directory + "/link/state " + directory + "/target/state /opt/sched",
	} {
		content := Machine{Manager: Systemd{}, Root: directory}.Unit(home, System).Render(Runner{Program: "/opt/sched"})
		if !strings.Contains(content, "\nRequiresMountsFor="+expected+"\n") {
			t.Errorf("expected %s in:\n%s", expected, content)
		}
	}
}
