package job

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a container may have no zone files
	"unicode"
)

const (
	systemZoneDirectory = "/usr/share/zoneinfo"
	machineZoneFile     = "/etc/localtime"
	// unnamedZone is the name of the zone in machineZoneFile when that file is not a link.
	unnamedZone = "Local"
	// maxZoneFileSize is far above the size of any file in the IANA database.
	maxZoneFileSize = 1 << 20
)

var zoneCache sync.Map // name to *time.Location

// LoadZone returns the zone with an IANA name, or with a name that ResolveTZ returned.
func LoadZone(name string) (*time.Location, error) {
	zone, found := findZone(name)
	if !found {
		return nil, newUnknownZoneError(name)
	}
	return zone, nil
}

func findZone(name string) (*time.Location, bool) {
	if zone, ok := zoneCache.Load(name); ok {
		return zone.(*time.Location), true
	}
	zone, err := time.LoadLocation(name)
	if name == unnamedZone {
		// time.Local follows TZ, which differs between the runner and its clients.
		if zone, _, err = readZoneFile(machineZoneFile); err != nil {
			zone, err = time.UTC, nil
		}
	} else if rule, ok := parsePOSIXZone(name); ok && err != nil && rule.isExplicit() {
		zone, err = rule.location()
	}
	if err != nil {
		return nil, false
	}
	zoneCache.Store(name, zone)
	return zone, true
}

// ResolveTZ reads a value of TZ or CRON_TZ as the C library does: an IANA name, the
// path of a zone file, or a POSIX rule such as JST-9. It returns a name for LoadZone.
func ResolveTZ(value string) (string, error) {
	value = strings.TrimPrefix(value, ":")
	switch {
	case value == "":
		return "UTC", nil
	case value == machineZoneFile || value == "localtime":
		return MachineZone(), nil
	case filepath.IsAbs(value):
		return resolveZoneFile(value)
	}
	if rule, ok := parsePOSIXZone(value); ok {
		return rule.zoneName(), nil
	}
	if _, err := LoadZone(value); err != nil {
		return "", err
	}
	return value, nil
}

// LocalZone returns the name of the zone in TZ, or of the machine's zone if TZ is unset.
func LocalZone() (string, error) {
	value, set := os.LookupEnv("TZ")
	if !set {
		return MachineZone(), nil
	}
	name, err := ResolveTZ(value)
	if err != nil {
		return "", WrapInput("TZ", err)
	}
	return name, nil
}

// MachineZone names the zone of /etc/localtime, whatever TZ is. If that file has
// no name, the result is "Local", which follows the file.
func MachineZone() string {
	zone, _, err := readZoneFile(machineZoneFile)
	if err != nil {
		return "UTC"
	}
	if name, found := findNameInPath(machineZoneFile, zone); found {
		return name
	}
	return unnamedZone
}

func readZoneFile(path string) (zone *time.Location, data []byte, err error) {
	// Opening a FIFO would block.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, nil, Invalidf("there is no zone file at %q; use a name such as Europe/Berlin or UTC", path)
	}
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxZoneFileSize))
	}
	if err == nil {
		zone, err = time.LoadLocationFromTZData(unnamedZone, data)
	}
	if err != nil {
		return nil, nil, Invalidf("cannot read %q as a zone file (%v); use a name such as Europe/Berlin or UTC", path, err)
	}
	return zone, data, nil
}

// resolveZoneFile names the zone in a file. A job cannot store the path: the file
// may be missing on the node that runs the job.
func resolveZoneFile(path string) (string, error) {
	zone, data, err := readZoneFile(path)
	if err != nil {
		return "", err
	}
	if name, found := findNameInPath(path, zone); found {
		return name, nil
	}
	for _, name := range ZoneNames() {
		candidate := filepath.Join(systemZoneDirectory, name)
		// Lstat skips the aliases, which are links.
		if info, err := os.Lstat(candidate); err != nil || info.Size() != int64(len(data)) {
			continue
		}
		if content, err := os.ReadFile(candidate); err == nil && bytes.Equal(content, data) {
			return name, nil
		}
	}
	// The last line of a zone file is the POSIX rule for times after its last transition.
	data = bytes.TrimSuffix(data, []byte("\n"))
	if rule, ok := parsePOSIXZone(string(data[bytes.LastIndexByte(data, '\n')+1:])); ok && isNameOf(rule.zoneName(), zone) {
		return rule.zoneName(), nil
	}
	return "", Invalidf("the zone file %q matches no named zone; use a name such as Europe/Berlin or UTC", path)
}

// findNameInPath returns the name of zone in path or in its link target.
func findNameInPath(path string, zone *time.Location) (string, bool) {
	// The first link is the name that was chosen; its target may be an alias.
	link, _ := os.Readlink(path)
	target, _ := filepath.EvalSymlinks(path)
	for _, candidate := range []string{path, link, target} {
		_, name, found := strings.Cut(candidate, "zoneinfo/")
		name = strings.TrimPrefix(name, "posix/")
		if found && isNameOf(name, zone) {
			return name, true
		}
	}
	return "", false
}

// isNameOf reports whether the zone called name has the offsets of zone over the next two years.
func isNameOf(name string, zone *time.Location) bool {
	named, found := findZone(name)
	if !found {
		return false
	}
	now := time.Now()
	for t := now; t.Sub(now) < 2*366*day; t = t.Add(7 * day) {
		if offsetAt(t.In(named)) != offsetAt(t.In(zone)) {
			return false
		}
	}
	return true
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// ZoneNames lists the zones that the system has files for.
func ZoneNames() []string {
	var names []string
	// An unreadable directory only shortens the list of suggestions.
	_ = fs.WalkDir(os.DirFS(systemZoneDirectory), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir() && (path == "posix" || path == "right"):
			return fs.SkipDir
		case !entry.IsDir() && unicode.IsUpper(rune(path[0])):
			names = append(names, path)
		}
		return nil
	})
	return names
}
