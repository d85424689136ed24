// Package cmd implements the command line. A command parses its arguments, calls the service and prints the
// result. commandList in root.go lists the commands.
package cmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/sched/sched/internal/client"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
)

// App holds the process state that commands use. Data is written to Out, and diagnostics to Err.
type App struct {
	In         io.Reader
	InTerminal bool
	Out, Err   *console.Stream
	Now        func() time.Time
	Getenv     func(string) string
	Getwd      func() (string, error)

	args                []string // the unparsed arguments
	homeFlag, storeFlag string
	conn                *client.Conn
	zoneErr             error // the error from parsing TZ, or nil
}

// NewApp returns the App of this process.
func NewApp() *App {
	return &App{
		In: os.Stdin, InTerminal: term.IsTerminal(int(os.Stdin.Fd())),
		Out: console.Open(os.Stdout, os.Getenv), Err: console.Open(os.Stderr, os.Getenv),
		Now: time.Now, Getenv: os.Getenv, Getwd: os.Getwd,
	}
}

// Main runs this process's command line and returns its exit code.
func Main() int {
	zoneErr := setLocalZone()
	args := os.Args[1:]
	if filepath.Base(os.Args[0]) == "crontab" {
		args = append([]string{"crontab"}, args...)
	}
	app := NewApp()
	app.zoneErr = zoneErr
	return app.Run(context.Background(), args)
}

// resolveHome returns the absolute path of the state directory, which may not exist yet.
func (a *App) resolveHome() (string, error) {
	if home := cmp.Or(a.homeFlag, a.Getenv("SCHED_HOME")); home != "" {
		if strings.HasPrefix(home, "~") {
			return "", job.Invalidf("the ~ in the home %q is not expanded; use an absolute path", home)
		}
		if info, err := os.Stat(home); err == nil && !info.IsDir() {
			return "", job.Invalidf("the home %s is a file; --home and SCHED_HOME must name the directory that contains sched.db", home)
		}
		return a.resolvePath(home)
	}
	if state := a.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "sched"), nil
	}
	if home := a.Getenv("HOME"); home != "" {
		return a.resolvePath(filepath.Join(home, ".local", "state", "sched"))
	}
	return "", job.Invalidf("HOME is not set, so there is no default state directory; set SCHED_HOME or pass --home")
}

// storeURL returns the value of --store or SCHED_STORE, or "".
func (a *App) storeURL() string { return cmp.Or(a.storeFlag, a.Getenv("SCHED_STORE")) }

func (a *App) resolvePath(path string) (string, error) {
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	dir, err := a.workingDir()
	return filepath.Join(dir, path), err
}

func (a *App) workingDir() (string, error) {
	dir, err := a.Getwd()
	if err != nil {
		return "", fmt.Errorf("cannot find the current directory (%w); change to one that exists", err)
	}
	return dir, nil
}

func (a *App) currentInstant() job.Instant { return job.InstantOf(a.Now()) }

// optionContext returns the base for relative times and paths in flags.
func (a *App) optionContext() (job.Context, error) {
	dir, err := a.workingDir()
	return job.Context{Now: a.Now(), Dir: dir}, err
}

// printSuccess writes a sanitized confirmation message to a.Out.
func (a *App) printSuccess(format string, args ...any) {
	prefix := ""
	if a.Out.Terminal {
		prefix = a.Out.Colorize(console.Green, "✓") + " "
	}
	a.Out.PrintWrapped(prefix, text.SanitizeText(fmt.Sprintf(format, args...)))
}

// printInfo writes a sanitized informational message to a.Err.
func (a *App) printInfo(format string, args ...any) {
	a.Err.PrintWrapped("", text.SanitizeText(fmt.Sprintf(format, args...)))
}

// printWarning writes a sanitized warning to a.Err.
func (a *App) printWarning(format string, args ...any) {
	a.Err.PrintWrapped(a.Err.Colorize(console.Yellow, "warning:")+" ", text.SanitizeText(fmt.Sprintf(format, args...)))
}
