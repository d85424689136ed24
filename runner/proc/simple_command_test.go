package proc

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestSplitSimpleCommand(t *testing.T) {
	for line, expected := range map[string]string{
		"date +%F": "date|+%F", "\t./poll  --since=1h,2h a@b:c ": "./poll|--since=1h,2h|a@b:c", "cat 日志\u00a0x": "cat|日志\u00a0x",
		"": "", "echo hi": "", "A=1 env": "", "cd /": "", "if": "", "ls *": "", "ls ~": "", "a\nb": "", "a #b": "", "-x": "", "%1": "", "a 'b'": "",
	} {
		if actual := strings.Join(splitSimpleCommand(line), "|"); actual != expected {
			t.Errorf("%q: got %q, expected %q", line, actual, expected)
		}
	}
}

// sortedLines sorts the lines of text, omitting "_" and SHLVL, which only a shell sets.
func sortedLines(text string) []string {
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "_=") || strings.HasPrefix(line, "SHLVL=")
	})
	slices.Sort(lines)
	return lines
}

func TestDirectStartMatchesTheShell(t *testing.T) {
	m, dir := newTestManager(t, t.TempDir(), newPoller), t.TempDir()
	writeScript(t, dir+"/args", "#!/bin/sh\nprintf '[%s]' \"$0\" \"$@\"; exit $#\n", 0o755)
	writeScript(t, dir+"/bare", "echo no shebang $1\n", 0o755)
	writeScript(t, dir+"/data", "echo never\n", 0o644)
	if err := os.Symlink(".", dir+"/link"); err != nil {
		t.Fatal(err)
	}
	compare := func(c Command) {
		t.Helper()
		direct := startRun(m, c)
		actual := direct.waitForExit()
		c.Args = []string{defaultShell, "-c", c.Line}
		shell := startRun(m, c)
		if expected := shell.waitForExit(); actual.Code != expected.Code || !slices.Equal(sortedLines(direct.output()), sortedLines(shell.output())) {
			t.Errorf("%q in %q with %q:\ndirect %d %q\nshell  %d %q", c.Line, c.Dir, c.Env, actual.Code, direct.output(), expected.Code, shell.output())
		}
	}
	for _, line := range []string{
		"args a  b", "./args 日本 é", "./bare x", "bare", "./data", "data", "./link", "missing", "./missing",
		"ls missing", "/bin/pwd", "pwd", "echo -e a", "A=1 env", "type ls", "exit 3", "cat", "link/args =",
	} {
		for _, path := range []string{testPath + ":" + dir, testPath + ":", "PATH=link:/usr/bin:/bin"} {
			compare(Command{Line: line, Dir: dir, Env: []string{path}, Stdin: "in\n"})
		}
	}
	for _, dir := range []string{"", ".", "/", dir + "/", dir + "/link", dir + "/link/.."} {
		compare(Command{Line: "env", Dir: dir, Env: []string{testPath, "PWD=/usr"}})
	}
	for _, v := range []string{"A=x y", "A=", "A-B=1", "1A=1", "é=1", "IFS=e", "OPTIND=5", "PPID=1", "OLDPWD=/none", "PS1=x", "PATH=", "bare"} {
		compare(Command{Line: "/usr/bin/env", Env: []string{testPath, "A=first", v}})
	}
	random := rand.New(rand.NewPCG(1, 2))
	const alphabet = "ab1_ \t./,:@%+=-*?~#$'\"\\{}[]!^;"
	for range 100 {
		line := []byte("./args ")
		for range 1 + random.IntN(4) {
			line = append(line, alphabet[random.IntN(len(alphabet))])
		}
		if splitSimpleCommand(string(line)) != nil {
			compare(Command{Line: string(line), Dir: dir})
		}
	}
}
