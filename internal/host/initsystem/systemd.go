package initsystem

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Systemd is the service manager of most Linux machines.
type Systemd struct{}

func (Systemd) locate(m Machine, scope Scope, stem string) (name, path string) {
	name = stem + ".service"
	if scope == System {
		return name, filepath.Join(m.Root, "etc/systemd/system", name)
	}
	return name, filepath.Join(m.UserConfig, "systemd/user", name)
}

const systemdUnit = `# %s
[Unit]
Description=sched job runner
%sRequiresMountsFor=%s
StartLimitIntervalSec=0

[Service]
%sExecStart=%s
ExecReload=%s
Restart=on-failure
RestartSec=5
# sched stops its jobs itself, and they outlive a crash of the runner.
KillMode=process
OOMPolicy=continue
TimeoutStopSec=%d
TasksMax=infinity

[Install]
WantedBy=%s
`

func (Systemd) render(u *Unit, runner Runner) string {
	after, user, target := "", "", "default.target"
	if u.Scope == System {
		after = "After=network.target remote-fs.target nss-user-lookup.target time-sync.target\n"
		user = "User=" + u.machine.userName() + "\n" // Without it there is no $HOME.
		target = "multi-user.target"
	}
	return fmt.Sprintf(systemdUnit, u.markerComment(), after, formatMountPaths(u.home, runner.Program), user,
		formatCommandLine(append(runner.args("daemon", u.home), runner.Flags...)),
		formatCommandLine(runner.args("restart", u.home)), runner.stopTimeoutSeconds(), target)
}

func (Systemd) isUpToDate(content string, runner Runner) bool {
	return strings.Contains(content, "ExecStart="+formatCommandLine([]string{runner.Program})+" ") &&
		parseNumberAfter(content, "TimeoutStopSec=") >= runner.stopTimeoutSeconds() && strings.Contains(content, "\nRequiresMountsFor=")
}

// formatMountPaths returns the value of RequiresMountsFor: each path and, since
// systemd follows no symbolic link there, its target.
func formatMountPaths(paths ...string) string {
	var words []string
	for _, path := range paths {
		for _, path := range []string{path, resolveSymlinks(path)} {
			// This setting has no escape for these characters. An ancestor is most likely on the same mount.
			for !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
				path = filepath.Dir(path)
			}
			word := strings.NewReplacer("%", "%%", `"`, `\"`, `\`, `\\`).Replace(path)
			if strings.ContainsAny(word, ` '"\`) {
				word = `"` + word + `"`
			}
			if !slices.Contains(words, word) {
				words = append(words, word)
			}
		}
	}
	return strings.Join(words, " ")
}

// formatCommandLine quotes args in systemd's command line syntax, which differs from shell syntax.
func formatCommandLine(args []string) string {
	// systemd has no escape for these characters in the executable path.
	if strings.ContainsAny(args[0], `"'\$`) || strings.ContainsFunc(args[0], unicode.IsControl) {
		args = append([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, args...)
	}
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = quoteSystemdArg(arg)
	}
	return strings.Join(words, " ")
}

func quoteSystemdArg(arg string) string {
	var word strings.Builder
	for _, b := range []byte(arg) {
		switch {
		case b == '%' || b == '$':
			word.Write([]byte{b, b})
		case b == '"' || b == '\\':
			word.Write([]byte{'\\', b})
		case b < ' ' || b == 0x7f || b > 0x7f && !utf8.ValidString(arg):
			fmt.Fprintf(&word, `\x%02x`, b)
		default:
			word.WriteByte(b)
		}
	}
	if arg == "" || strings.ContainsAny(word.String(), ` '"\;`) {
		return `"` + word.String() + `"`
	}
	return word.String()
}

func systemctl(ctx context.Context, u *Unit, args ...string) (string, error) {
	scope := "--no-ask-password"
	if u.Scope == User {
		scope = "--user"
	}
	return runCommand(ctx, append([]string{"systemctl", scope}, args...)...)
}

func (Systemd) enable(ctx context.Context, u *Unit) error {
	_, err := systemctl(ctx, u, "daemon-reload")
	if err == nil {
		_, err = systemctl(ctx, u, "enable", u.Name)
	}
	if err != nil {
		return fmt.Errorf("%w; where systemd does not run, have the init system run `sched daemon`", err)
	}
	return nil
}

func (Systemd) remove(ctx context.Context, u *Unit) error {
	if _, err := systemctl(ctx, u, "disable", "--now", u.Name); err != nil && u.needsRoot() {
		return fmt.Errorf("%w; a system unit needs root: sudo systemctl disable --now %s && sudo rm %s", err, u.Name, u.Path)
	} else if err != nil {
		return fmt.Errorf("%w; if systemd no longer runs here, delete %s", err, u.Path)
	}
	if err := os.Remove(u.Path); err != nil {
		return err
	}
	_, err := systemctl(ctx, u, "daemon-reload")
	return err
}

func (Systemd) start(ctx context.Context, u *Unit) error {
	_, err := systemctl(ctx, u, "start", u.Name)
	return err
}

func (Systemd) formatStartCommand(u *Unit) string { return "systemctl start " + u.Name }

func (Systemd) isActive(ctx context.Context, u *Unit) bool {
	_, err := systemctl(ctx, u, "is-active", u.Name)
	return err == nil
}

func (Systemd) findProblems(ctx context.Context, u *Unit) (found []StartupProblem) {
	if _, err := systemctl(ctx, u, "is-enabled", u.Name); err != nil {
		found = append(found, StartupProblem{fmt.Sprintf("the service is not enabled (%v)", err), "sched service install --" + string(u.Scope)})
	}
	if u.Scope == User {
		name := u.machine.userName()
		if output, _ := runCommand(ctx, "loginctl", "show-user", name, "--property=Linger"); !strings.HasSuffix(output, "yes") {
			found = append(found, StartupProblem{"lingering is off, so the runner runs only while you are logged in", "loginctl enable-linger " + name})
		}
	}
	return found
}
