package cmd

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
)

// runInProcess runs a command line with no environment, and returns its stdout and exit code.
func runInProcess(t *testing.T, args ...string) (string, int) {
	var stdout, stderr strings.Builder
	app := &App{
		In: strings.NewReader(""), Out: &console.Stream{Writer: &stdout}, Err: &console.Stream{Writer: &stderr},
		Now: time.Now, Getenv: func(string) string { return "" }, Getwd: os.Getwd,
	}
	code := app.Run(t.Context(), args)
	return stdout.String(), code
}

func TestExplainMatchesReferenceData(t *testing.T) {
	const stride = 10 // The tests of cronexpr cover every row.
	paths, err := filepath.Glob("../cronexpr/testdata/*.tsv")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no reference data found: %v", err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		reader := csv.NewReader(strings.NewReader(string(data)))
		reader.Comma, reader.LazyQuotes = '\t', true
		rows, err := reader.ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for i := 1; i < len(rows); i += stride {
			dialect, expr, zone, from, expected := rows[i][0], rows[i][1], rows[i][2], rows[i][3], rows[i][4]
			if actual := runExplainJSON(t, "--dialect", dialect, "--tz", zone, "--from", from, "--", expr); actual != expected {
				t.Errorf("%s:%d: %q gives %s, expected %s", path, i+1, expr, actual, expected)
			}
		}
	}
}

func runExplainJSON(t *testing.T, args ...string) string {
	stdout, code := runInProcess(t, append([]string{"explain", "--json"}, args...)...)
	if code == exitInvalidInput {
		return "error"
	}
	var result struct{ Readings []struct{ Next []time.Time } }
	if err := json.Unmarshal([]byte(stdout), &result); err != nil {
		t.Fatal(err)
	}
	if len(result.Readings) > 1 {
		return "ambiguous"
	}
	var fires []string
	for _, fire := range result.Readings[0].Next {
		fires = append(fires, fire.UTC().Format(time.RFC3339))
	}
	if fires == nil {
		return "never"
	}
	return strings.Join(fires, ",")
}

func walkCommands(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walkCommands(sub, visit)
	}
}

func TestCommandExamplesParse(t *testing.T) {
	walkCommands(NewApp().Root(), func(cmd *cobra.Command) {
		if cmd.Example == "" && !cmd.Hidden && !cmd.HasSubCommands() {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			words, err := shellquote.Split(line)
			if err != nil {
				t.Errorf("%s: %v", line, err)
			}
			if len(words) == 0 || words[0] != "sched" {
				continue
			}
			for i, word := range words {
				if strings.IndexAny(word, "|&<>#") == 0 {
					words = words[:i]
					break
				}
			}
			target, args, err := NewApp().Root().Find(words[1:])
			if err == nil && !target.DisableFlagParsing {
				if err = target.ParseFlags(args); err == nil {
					err = target.ValidateArgs(target.Flags().Args())
				}
			}
			if err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	})
}

func TestHelpFits80Columns(t *testing.T) {
	const width = 80
	walkCommands(NewApp().Root(), func(cmd *cobra.Command) {
		var help strings.Builder
		printHelp(&console.Stream{Writer: &help, Terminal: true, Width: width}, cmd)
		// Examples stay on one line, so that they can be copied.
		description, _, _ := strings.Cut(help.String(), "\nEXAMPLES\n")
		for line := range strings.SplitSeq(description, "\n") {
			if console.Width(line) > width {
				t.Errorf("%s: too wide: %s", cmd.CommandPath(), line)
			}
		}
	})
}

func TestDocsListEveryCommandAndOption(t *testing.T) {
	manual, err := os.ReadFile("../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, cmd := range NewApp().Root().Commands() {
		if !cmd.Hidden {
			names = append(names, cmd.Name())
		}
	}
	for _, option := range job.JobOptions.All {
		names = append(names, "--"+option.Name)
	}
	for _, name := range append(names, listSettingNames()...) {
		if !regexp.MustCompile("`" + name + "[ `]").Match(manual) {
			t.Errorf("docs/commands.md does not mention %s", name)
		}
	}
}

func TestCommandListNamesMatchCommands(t *testing.T) {
	for _, entry := range commandList {
		for _, name := range entry.names {
			if cmd := entry.build(NewApp()); cmd.Name() != name && !cmd.HasAlias(name) {
				t.Errorf("%s is listed as %s", cmd.Name(), name)
			}
		}
	}
}
