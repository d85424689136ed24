package home

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPrepareSetsModeAndRejectsOtherOwner(t *testing.T) {
	dir := Dir(filepath.Join(t.TempDir(), "home"))
	requireNoError(t, os.Mkdir(string(dir), 0o755))
	requireNoError(t, dir.Prepare())
	if info, err := os.Stat(string(dir)); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("got %v, %v", info, err)
	}
	requireNoError(t, os.WriteFile(dir.Database(), nil, 0o600))
	for _, path := range []string{dir.Database(), string(dir)} {
		if os.Geteuid() != 0 || os.Chown(path, 40_000, 40_000) != nil {
			t.Skip("chown requires root")
		}
		if err := dir.Prepare(); err == nil || !strings.Contains(err.Error(), "another user") {
			t.Errorf("with another user's %s: %v", path, err)
		}
		requireNoError(t, os.Chown(path, 0, 0))
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
