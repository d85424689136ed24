package inputfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sched/sched/internal/job"
)

func TestReadFollowsByteOrderMarksAndLineEnds(t *testing.T) {
	for saved, expected := range map[string]string{
		"":                       "",
		"é\n":                    "é\n",
		"\xef\xbb\xbfé\n":        "é\n",
		"\xff\xfe\xe9\x00\n\x00": "é\n",
		"\xfe\xff\x00\xe9\x00\n": "é\n",
		"a\r\nb\r\n":             "a\nb\n",
		"a\rb\r":                 "a\nb\n",
		"tr -d '\r'\n":           "tr -d '\r'\n",
		"caf\xe9\n":              "caf\xe9\n",
	} {
		if got, err := Read(Stdin, strings.NewReader(saved)); got != expected || err != nil {
			t.Errorf("Read(%q) = %q, %v; expected %q", saved, got, err, expected)
		}
	}
}

func TestReadRejectsUnreadableFiles(t *testing.T) {
	dir := t.TempDir()
	huge := filepath.Join(dir, "huge")
	if err := os.WriteFile(huge, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(huge, job.MaxInputFile+1); err != nil {
		t.Fatal(err)
	}
	for path, expected := range map[string]string{
		huge: "limit of 256 MiB", "/dev/zero": "limit of 256 MiB", dir: "is a directory", huge + "r": "no such file",
	} {
		if _, err := Read(path, nil); err == nil || !strings.Contains(err.Error(), expected) || !strings.Contains(err.Error(), path) {
			t.Errorf("Read(%s) = %v; expected the path and %q", path, err, expected)
		}
	}
}
