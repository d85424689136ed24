package runner

import (
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// The environment variables that locate a user's login session.
const (
	runtimeDirectoryVariable = "XDG_RUNTIME_DIR"
	sessionBusVariable       = "DBUS_SESSION_BUS_ADDRESS"
)

// listSessionVariables returns what pam_systemd would set for uid. logind keeps
// the directory under runtimeRoot only while the user is logged in or lingering.
func listSessionVariables(runtimeRoot string, uid int) []string {
	if runtimeRoot == "" {
		return nil
	}
	directory := runtimeRoot + "/" + strconv.Itoa(uid)
	info, err := os.Stat(directory)
	if err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != uid {
		return nil
	}
	variables := []string{runtimeDirectoryVariable + "=" + directory}
	if bus, err := os.Stat(directory + "/bus"); err == nil && bus.Mode().Type() == fs.ModeSocket {
		variables = append(variables, sessionBusVariable+"=unix:path="+directory+"/bus")
	}
	return variables
}

// listBaseVariables returns the session of uid and the inherited variables. An
// inherited session takes precedence, unless the run belongs to another user.
func (e *Environment) listBaseVariables(uid int) []string {
	session := listSessionVariables(e.RuntimeRoot, uid)
	if uid == os.Geteuid() {
		return append(session, e.Inherited...)
	}
	inherited := slices.DeleteFunc(slices.Clone(e.Inherited), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == runtimeDirectoryVariable || name == sessionBusVariable
	})
	return append(inherited, session...)
}
