// Package initsystem installs and controls a home's runner as a systemd unit or a launchd job.
package initsystem

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sched/sched/internal/present/text"
)

// Scope selects the user's or the system's service manager.
type Scope string

// The scopes.
const (
	User   Scope = "user"
	System Scope = "system"
)

// Unit is the service of one home, installed or not.
type Unit struct {
	Scope Scope  `json:"scope"`
	Name  string `json:"name"`
	Path  string `json:"path"`

	machine Machine
	home    string
}

// Installed returns the unit that is installed for the home on this machine,
// or nil. It only reads files.
func Installed(home string) *Unit {
	machine, err := DetectMachine()
	if err != nil {
		return nil
	}
	return machine.Installed(home)
}

// Installed returns the unit that is installed for the home, or nil.
func (m Machine) Installed(home string) *Unit {
	for _, scope := range []Scope{User, System} {
		for _, u := range m.candidates(home, scope) {
			if content, err := os.ReadFile(u.Path); err == nil && bytes.Contains(content, []byte(u.markerComment())) {
				return u
			}
		}
	}
	return nil
}

// Unit returns the unit of home in scope: the installed one, or else one whose path is unused.
func (m Machine) Unit(home string, scope Scope) *Unit {
	if u := m.Installed(home); u != nil && u.Scope == scope {
		return u
	}
	candidates := m.candidates(home, scope)
	if _, err := os.Lstat(candidates[0].Path); err != nil {
		return candidates[0]
	}
	return candidates[1]
}

// candidates returns the unit with the default name and the unit with a name unique to home.
func (m Machine) candidates(home string, scope Scope) (units [2]*Unit) {
	if absolute, err := filepath.Abs(home); err == nil {
		home = absolute
	}
	for i, stem := range []string{"sched", "sched-" + hashHomePath(home)} {
		name, path := m.Manager.locate(m, scope, stem)
		units[i] = &Unit{Scope: scope, Name: name, Path: path, machine: m, home: home}
	}
	return units
}

// hashHomePath returns a hash of home that is independent of symbolic links and of whether the directory exists.
func hashHomePath(home string) string {
	sum := sha256.Sum256([]byte(resolveSymlinks(home)))
	return fmt.Sprintf("%x", sum[:4])
}

func resolveSymlinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolveSymlinks(parent), filepath.Base(path))
	}
	return path
}

// markerComment returns the comment that identifies the home in the unit file.
func (u *Unit) markerComment() string {
	return "Written by sched service; keep this line. Home " + hashHomePath(u.home) + "."
}

// Render returns the content of the unit's file.
func (u *Unit) Render(runner Runner) string { return u.machine.Manager.render(u, runner) }

// Install writes the unit file and enables it without starting it. If the service manager fails, it restores the
// previous file.
func (u *Unit) Install(ctx context.Context, runner Runner) error {
	before, readErr := os.ReadFile(u.Path)
	if err := u.write([]byte(u.Render(runner))); err != nil {
		return err
	}
	err := u.machine.Manager.enable(ctx, u)
	switch {
	case err == nil:
		return nil
	case readErr == nil:
		return errors.Join(err, u.write(before))
	default:
		return errors.Join(err, os.Remove(u.Path))
	}
}

func (u *Unit) write(content []byte) error {
	err := os.MkdirAll(filepath.Dir(u.Path), 0o755)
	if err == nil {
		err = os.WriteFile(u.Path, content, 0o644)
	}
	if errors.Is(err, fs.ErrPermission) && u.Scope == System {
		return fmt.Errorf("%w; as root, save the output of `sched service print --system` there, or install with --user", err)
	}
	return err
}

// Uninstall stops the service and removes the unit.
func (u *Unit) Uninstall(ctx context.Context) error { return u.machine.Manager.remove(ctx, u) }

// Start asks the service manager to start the runner. It does not wait for the
// runner to be ready.
func (u *Unit) Start(ctx context.Context) error {
	err := u.machine.Manager.start(ctx, u)
	switch {
	case err == nil:
		return nil
	case u.needsRoot():
		return fmt.Errorf("start the service %s: %w; a system unit needs root: sudo %s", u.Name, err, u.machine.Manager.formatStartCommand(u))
	}
	return fmt.Errorf("start the service %s: %w; to run without it, remove %s", u.Name, err, text.SanitizeLine(u.Path))
}

// needsRoot reports whether polkit or launchd refuses this user control of the unit by default.
func (u *Unit) needsRoot() bool { return u.Scope == System && u.machine.UID != 0 }

// Active reports whether the service manager is running the runner.
func (u *Unit) Active(ctx context.Context) bool { return u.machine.Manager.isActive(ctx, u) }

// StartupProblem is a condition that prevents a unit from running, with its remedy.
type StartupProblem struct{ Description, Remedy string }

// FindStartupProblems returns the conditions that prevent the installed unit from starting at boot.
func (u *Unit) FindStartupProblems(ctx context.Context) []StartupProblem {
	return u.machine.Manager.findProblems(ctx, u)
}

// Outdated reports whether the installed unit lacks a setting of this release, starts another program, or has too
// short a stop timeout.
func (u *Unit) Outdated(runner Runner) bool {
	content, err := os.ReadFile(u.Path)
	return err != nil || !u.machine.Manager.isUpToDate(string(content), runner)
}

// Flags returns the --name=value arguments in the unit file, so that a reinstall can preserve them.
func (u *Unit) Flags(name string) (flags []string) {
	content, _ := os.ReadFile(u.Path) // A missing file yields no flags.
	for _, word := range strings.FieldsFunc(string(content), func(r rune) bool { return strings.ContainsRune(" \n<>", r) }) {
		if strings.HasPrefix(word, "--"+name+"=") {
			flags = append(flags, word)
		}
	}
	return flags
}

// runCommand executes the service manager command args and returns its output.
func runCommand(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput()
	output := strings.TrimSpace(string(out))
	switch {
	case err == nil:
		return output, nil
	case output == "":
		return output, fmt.Errorf("%s: %w", strings.Join(args, " "), err)
	}
	return output, fmt.Errorf("%s: %s", strings.Join(args, " "), text.SanitizeLine(strings.Join(strings.Fields(output), " ")))
}
