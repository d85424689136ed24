package initsystem

import (
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	bootstrapAttempts = 10
	bootstrapInterval = 200 * time.Millisecond
)

// Launchd is the service manager of macOS.
type Launchd struct{}

func (Launchd) locate(m Machine, scope Scope, stem string) (name, path string) {
	name = "local." + stem
	if scope == System {
		return name, filepath.Join(m.Root, "Library/LaunchDaemons", name+".plist")
	}
	return name, filepath.Join(m.UserHome, "Library/LaunchAgents", name+".plist")
}

const launchdJob = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- %s -->
<plist version="1.0">
<dict>
	<key>Label</key>%s
%s	<key>ProgramArguments</key>
	<array>
%s	</array>
	<key>StandardErrorPath</key>%s
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>AbandonProcessGroup</key><true/>
	<key>ProcessType</key><string>Interactive</string>
	<key>ExitTimeOut</key><integer>%d</integer>
</dict>
</plist>
`

func (Launchd) render(u *Unit, runner Runner) string {
	var user, args string
	if u.Scope == System {
		user = "\t<key>UserName</key>" + plistString(u.machine.userName()) + "\n"
	}
	for _, arg := range append(runner.args("daemon", u.home), runner.Flags...) {
		args += "\t\t" + plistString(arg) + "\n"
	}
	return fmt.Sprintf(launchdJob, u.markerComment(), plistString(u.Name), user, args, plistString(u.logPath()), runner.stopTimeoutSeconds())
}

func (Launchd) isUpToDate(content string, runner Runner) bool {
	return strings.Contains(content, plistString(runner.Program)) && parseNumberAfter(content, "<integer>") >= runner.stopTimeoutSeconds() &&
		strings.Contains(content, "<key>StandardErrorPath</key>")
}

// logPath returns the log file of a background runner. The unit uses it too, because launchd has no journal.
func (u *Unit) logPath() string { return filepath.Join(u.home, "runner.log") }

// createLog creates the log file before launchd does: launchd creates no directory and makes the file
// world-readable.
func (u *Unit) createLog() error {
	if err := os.MkdirAll(u.home, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(u.logPath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func plistString(s string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(s)) // strings.Builder returns no errors.
	return "<string>" + escaped.String() + "</string>"
}

func domain(u *Unit) string {
	if u.Scope == System {
		return "system"
	}
	return fmt.Sprintf("gui/%d", u.machine.UID)
}

func launchctl(ctx context.Context, verb string, u *Unit) (string, error) {
	return runCommand(ctx, "launchctl", verb, domain(u)+"/"+u.Name)
}

func isLoaded(ctx context.Context, u *Unit) bool {
	_, err := launchctl(ctx, "print", u)
	return err == nil
}

func (Launchd) enable(ctx context.Context, u *Unit) error {
	if err := u.createLog(); err != nil {
		return err
	}
	_, err := launchctl(ctx, "enable", u)
	return err
}

func (Launchd) remove(ctx context.Context, u *Unit) error {
	if isLoaded(ctx, u) {
		if _, err := launchctl(ctx, "bootout", u); err != nil {
			return err
		}
	}
	return os.Remove(u.Path)
}

// start reloads the plist, because launchd reads it only at bootstrap: kickstart would use the program and flags
// of an earlier install.
func (l Launchd) start(ctx context.Context, u *Unit) error {
	if l.isActive(ctx, u) {
		return nil
	}
	if isLoaded(ctx, u) {
		if _, err := launchctl(ctx, "bootout", u); err != nil {
			return err
		}
	}
	_ = u.createLog() // A full disk must not prevent the start.
	// bootout returns before the job is unloaded, and bootstrap fails until then.
	for attempt := 1; ; attempt++ {
		_, err := runCommand(ctx, "launchctl", "bootstrap", domain(u), u.Path)
		if err == nil || l.isActive(ctx, u) {
			return nil
		}
		if attempt == bootstrapAttempts || ctx.Err() != nil {
			return err
		}
		time.Sleep(bootstrapInterval)
	}
}

func (Launchd) formatStartCommand(u *Unit) string {
	return fmt.Sprintf("sh -c 'launchctl bootout system/%s; launchctl bootstrap system %s'", u.Name, u.Path)
}

func (Launchd) isActive(ctx context.Context, u *Unit) bool {
	output, _ := launchctl(ctx, "print", u)
	return strings.Contains(output, "state = running")
}

func (Launchd) findProblems(_ context.Context, u *Unit) []StartupProblem {
	if u.Scope == User {
		return []StartupProblem{{"a launch agent runs only while you are logged in, unlike a system unit", "sched service print --system"}}
	}
	return nil
}
