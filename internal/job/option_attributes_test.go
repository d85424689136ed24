package job

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEveryOptionOfASectionHasItsEffect(t *testing.T) {
	expected := map[string]Effect{
		SectionTrigger: AffectsTiming, SectionSchedule: AffectsNextFire, SectionEnvironment: AffectsStart, SectionAlerts: AffectsAlerts,
	}
	for _, option := range JobOptions.All {
		if effect, found := expected[option.Section]; found && !option.Effects.Has(effect) {
			t.Errorf("%s has the effects %b, expected %b among them", option.Name, option.Effects, effect)
		}
	}
}

func TestMaskURLKeepsOnlyTheSchemeAndHost(t *testing.T) {
	for rawURL, expected := range map[string]string{
		"https://monitor.example/token":            "https://monitor.example/****",
		"http://user:token@monitor.example:8080":   "http://monitor.example:8080/****",
		"https://monitor.example?key=token#token2": "https://monitor.example/****",
		"token": "****",
	} {
		if got := MaskURL(rawURL); got != expected {
			t.Errorf("MaskURL(%q) = %q, expected %q", rawURL, got, expected)
		}
	}
}

func TestEveryVariableThatSchedSetsIsReserved(t *testing.T) {
	assignment, count := regexp.MustCompile(`"(SCHED_[A-Z_]+)="`), 0
	for _, root := range []string{"../../runner", "../notify"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, match := range assignment.FindAllSubmatch(source, -1) {
				count++
				if !IsReservedVariable(string(match[1])) {
					t.Errorf("%s sets %s, which is not in reservedVariables", path, match[1])
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if count == 0 {
		t.Error("found no assignment of a variable")
	}
}
