package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sched/sched/cmd"
)

func TestManRendersPages(t *testing.T) {
	if _, err := exec.LookPath("groff"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("man and groff are not installed")
	}
	dir := t.TempDir()
	if err := writePages(dir); err != nil {
		t.Fatal(err)
	}
	for _, path := range [][]string{{}, {"add"}, {"explain"}, {"service", "install"}} {
		command, _, err := cmd.NewApp().Root().Find(path)
		if err != nil {
			t.Fatal(err)
		}
		file := strings.ReplaceAll(command.CommandPath(), " ", "-") + ".1.gz"
		var warnings strings.Builder
		man := exec.Command("man", "--warnings", "-l", filepath.Join(dir, file))
		man.Env, man.Stderr = append(os.Environ(), "MANWIDTH=200", "LC_ALL=C.UTF-8"), &warnings
		rendered, err := man.Output()
		if err != nil || warnings.Len() > 0 {
			t.Fatalf("%s: %v\n%s", file, err, &warnings)
		}
		for _, expected := range append(strings.Split(command.Example, "\n"), command.Short, "--home DIR") {
			if !strings.Contains(string(rendered), expected) {
				t.Errorf("%s does not contain %q:\n%s", file, expected, rendered)
			}
		}
	}
}
