// Package version reports the version of the binary.
package version

import (
	"runtime/debug"
	"strings"
)

// version is set when a release is built:
//
//	-ldflags "-X github.com/sched/sched/internal/version.version=1.2.3"
var version string

// String returns the version without a leading "v": the linker value, else the module version from the build info,
// else "devel".
func String() string {
	v := version
	if v == "" {
		v = readBuildVersion()
	}
	return strings.TrimPrefix(v, "v")
}

func readBuildVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return "devel"
	}
	return info.Main.Version
}
