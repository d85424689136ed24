package proc

import (
	"os"
	"strings"
	"testing"
)

func TestCheckReportsStartErrors(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]os.FileMode{"tool": 0o700, "text": 0o600} {
		if err := os.WriteFile(dir+"/"+name, []byte("exit 0\n"), mode); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		command  Command
		expected string
	}{
		{Command{Line: "tool > out"}, ""},
		{Command{Line: "./tool"}, ""},
		{Command{Line: "cd /tmp && gone"}, ""},
		{Command{Line: "A=1 gone"}, ""},
		{Command{Line: "$TOOL"}, ""},
		{Command{Line: "f () { :; }; f"}, ""},
		{Command{Line: "print 1", Shell: dir + "/tool"}, ""},
		{Command{Line: "gone app > out"}, "gone: not found in PATH=" + dir},
		{Command{Args: []string{"./gone", "x"}}, "./gone: no such file"},
		{Command{Line: "text"}, "permission denied"},
		{Command{Line: dir}, "is a directory"},
		{Command{Line: "tool", Shell: "/no/shell"}, "/no/shell: no such file"},
	} {
		c.command.Dir, c.command.Env = dir, []string{"PATH=" + dir}
		if err := c.command.Check(); (err == nil) != (c.expected == "") || err != nil && !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%q %q: got %v, expected %q", c.command.Line, c.command.Args, err, c.expected)
		}
	}
}
