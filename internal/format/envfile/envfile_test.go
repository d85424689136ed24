package envfile

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readText(t *testing.T, text string) (map[string]string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestValues(t *testing.T) {
	t.Setenv("WORD", "from the runner")
	for written, expected := range map[string]string{
		`plain`:                 "plain",
		``:                      "",
		` # only a comment`:     "",
		` two words  `:          "two words",
		`pa$$WORD${FIRST}$(id)`: "pa$$WORD${FIRST}$(id)",
		`"pa$WORD"`:             "pa$WORD",
		`"pa\$WORD"`:            "pa$WORD",
		`'pa\$WORD\'`:           `pa\$WORD\`,
		"abc\u00a0#\u00a0note":  "abc",
		`abc#123`:               "abc#123",
		`#123`:                  "#123",
		`abc # one # two`:       "abc",
		"\"grüß # x\"\t# it's":  "grüß # x",
		`it's {"a":1}`:          `it's {"a":1}`,
		`"say \"hi\""`:          `say "hi"`,
		`"C:\dir\\"`:            `C:\dir\`,
		`a\nb`:                  `a\nb`,
		`"a\nb"`:                "a\nb",
		"\"a \n\n# b\nc=\"":     "a \n\n# b\nc=",
		"'a\nb'":                "a\nb",
		"caf\xe9":               "caf\xe9",
		`"a\\nb\r"`:             "a\\nb\r",
		`""# note`:              "",
		`postgres://h/d?a=b==`:  "postgres://h/d?a=b==",
	} {
		clean := "# note\nFIRST=1\n\n  export KEY =" + written + "\nLAST=2"
		for _, saved := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n"} {
			got, err := readText(t, saved)
			if err != nil || !maps.Equal(got, map[string]string{"FIRST": "1", "KEY": expected, "LAST": "2"}) {
				t.Errorf("%q gives %q, %v; expected KEY to be %q", saved, got, err, expected)
			}
		}
	}
}

func TestErrorsReportTheLineAndOmitTheValue(t *testing.T) {
	for line, expected := range map[string]error{
		"hunter2":              errNotAssignment,
		"=hunter2":             errNotAssignment,
		"KEY: hunter2=":        errNotAssignment,
		"MY KEY=hunter2":       errNotAssignment,
		`K-Y="hunter2"`:        errNotAssignment,
		`KEY="hunter2`:         errUnclosed,
		`KEY="a"hunter2`:       errAfterQuote,
		`KEY="a" KEY=hunter2`:  errAfterQuote,
		"KEY='a\nhunter2\x00'": errNUL,
		"KEY=hunter2\x00":      errNUL,
		"KEY=" + strings.Repeat("hunter2", 10_000): errTooLong,
	} {
		_, err := readText(t, "A=1\n"+line+"\nB=hunter2\n")
		if err == nil || !strings.HasSuffix(err.Error(), ".env: line 2: "+expected.Error()) {
			t.Errorf("%.30q gives %v; expected line 2: %v", line, err, expected)
		}
	}
}
