package crontab

import (
	"path/filepath"
	"slices"
	"strings"
)

// spoolDirectories are the path suffixes of the directories in which cronie, Debian's cron,
// SUSE, the BSDs, macOS and BusyBox keep a table per user. A suffix also matches a mounted disk or a backup.
var spoolDirectories = []string{"/spool/cron", "/cron/crontabs", "/cron/tabs", "/var/at/tabs", "/etc/crontabs"}

// IsSystemPath reports whether cron reads the file at that absolute path with a user column.
func IsSystemPath(path string) bool {
	return path == "/etc/crontab" || filepath.Dir(path) == "/etc/cron.d"
}

// FindSpoolUser returns the user as whom cron runs the file at that absolute path,
// or "" if the file is not in a spool directory.
func FindSpoolUser(path string) string {
	target, _ := filepath.EvalSymlinks(path) // a path that does not resolve is checked as written
	for _, candidate := range []string{path, target} {
		directory := filepath.Dir(candidate)
		if slices.ContainsFunc(spoolDirectories, func(suffix string) bool { return strings.HasSuffix(directory, suffix) }) {
			return filepath.Base(candidate)
		}
	}
	return ""
}
