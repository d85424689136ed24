package job_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

// assertSameOffsets compares two zones at every hour of 2028.
func assertSameOffsets(t *testing.T, input, actualName, expectedName string) {
	t.Helper()
	actual, err := job.LoadZone(actualName)
	if err != nil {
		t.Errorf("%s: %v", input, err)
		return
	}
	expected := must(time.LoadLocation(expectedName))
	for at := time.Date(2028, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() == 2028; at = at.Add(time.Hour) {
		_, actualOffset := at.In(actual).Zone()
		_, expectedOffset := at.In(expected).Zone()
		if actualOffset != expectedOffset {
			t.Errorf("%s: %s differs from %s at %v", input, actualName, expectedName, at)
			return
		}
	}
}

func TestResolveTZReadsPOSIXRules(t *testing.T) {
	for value, expected := range map[string]string{
		"JST-9": "Asia/Tokyo", "UTC+3": "Etc/GMT+3", "IST-5:30": "Asia/Kolkata", "<+0545>-5:45": "Asia/Kathmandu",
		"MART9:30": "Pacific/Marquesas", "CET-1CEST,M3.5.0,M10.5.0/3": "Europe/Berlin", "EST5EDT": "America/New_York",
		"AEST-10AEDT,M10.1.0,M4.1.0/3": "Australia/Sydney", ":Asia/Tokyo": "Asia/Tokyo",
	} {
		assertSameOffsets(t, value, must(job.ResolveTZ(value)), expected)
	}
	for _, value := range []string{"Mars/Olympus", "XXX-20", "+8", "8", "CET-1CEST", "CET-1CEST,M13.5.0,M10.5.0", "JST-9:75"} {
		_, err := job.ResolveTZ(value)
		assertInputError(t, value, err, "no time zone named")
	}
}

func TestResolveTZReadsZoneFiles(t *testing.T) {
	tokyo, err := os.ReadFile("/usr/share/zoneinfo/Asia/Tokyo")
	if err != nil {
		t.Skipf("the system has no zone files: %v", err)
	}
	directory := t.TempDir()
	writeFile := func(name string, data []byte) string {
		path := filepath.Join(directory, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for _, path := range []string{
		writeFile("copy", tokyo),
		writeFile("zoneinfo/Europe/Berlin", tokyo),
		writeFile("other-release", []byte(strings.ReplaceAll(string(tokyo), "LMT", "XMT"))),
	} {
		assertSameOffsets(t, path, must(job.ResolveTZ(path)), "Asia/Tokyo")
	}
	for _, path := range []string{filepath.Join(directory, "missing"), directory, writeFile("text", []byte("Asia/Tokyo\n"))} {
		_, err := job.ResolveTZ(path)
		assertInputError(t, path, err, "zone file")
	}
}

func TestZoneHintsPreserveOffsets(t *testing.T) {
	if len(job.ZoneNames()) == 0 {
		t.Skip("the system has no zone files")
	}
	suggestionPattern := regexp.MustCompile(`did you mean "(.*)"|all year write (\S+),`)
	// An empty value means that there must be no suggestion.
	for name, expected := range map[string]string{
		"Asia/Beijing": "Asia/Shanghai", "Asia/Delhi": "Asia/Kolkata", "Europe/Bern": "Europe/Zurich",
		"europe/berlin": "Europe/Berlin", "Eurpoe/Rome": "Europe/Rome", "America/Sao_Paolo": "America/Sao_Paulo",
		"new york": "America/New_York", "America/Salta": "America/Argentina/Salta", "Eastern": "America/New_York",
		"JST-9": "Asia/Tokyo", "CST-8": "Asia/Shanghai", "HST10": "Pacific/Honolulu",
		"UTC+8": "Asia/Shanghai", "+08:00": "Asia/Shanghai", "+0900": "Asia/Tokyo", "GMT-3": "America/Sao_Paulo",
		"PST": "", "PST-8": "", "JST+9": "", "UTC+5:30": "", "UTC-13": "", "Etc/GMT+13": "", "Etc/GMT+08": "", "Etc/UTC+8": "",
		"Asia/Bali": "", "Asia/Orsk": "", "Asia/Oman": "", "America/London": "", "America/Cheyenne": "", "America/Santa": "",
		"America/Portland": "", "Asia/": "", "West": "", "Europe/Porto": "", "Australia/Cairns": "",
	} {
		_, err := job.LoadZone(name)
		if err == nil {
			t.Errorf("%s was accepted", name)
			continue
		}
		switch match := suggestionPattern.FindStringSubmatch(err.Error()); {
		case (match == nil) != (expected == ""):
			t.Errorf("%s: got %q; expected the suggestion %q", name, err, expected)
		case match != nil:
			assertSameOffsets(t, name, match[1]+match[2], expected)
		}
	}
}
