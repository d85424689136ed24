// Mangen writes sched's gzip-compressed man pages to a directory:
//
//	go run ./internal/mangen DIR
//
// It is a separate program so that cobra/doc is not linked into sched.
package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/sched/sched/cmd"
)

// roffPrelude keeps groff from replacing ASCII characters with typographic ones, so that examples can be copied.
const roffPrelude = ".nr HY 0\n.nh\n.ad l\n.char - \\-\n.char ' \\(aq\n.char ` \\(ga\n.char ~ \\(ti\n.char ^ \\(ha\n"

// rootSections appear only in sched(1).
var rootSections = []cmd.HelpSection{
	{Title: "Environment", Rows: [][2]string{
		{"SCHED_HOME, SCHED_STORE", "defaults for --home and --store"},
		{"SCHED_AUTOSTART", "0 prevents commands from starting the runner"},
		{"NO_COLOR", "disables colour"},
	}},
	{Title: "Exit status", Rows: [][2]string{
		{"0", "success"}, {"1", "failure"}, {"2", "invalid usage or input; nothing was changed"}, {"3", "status only: the runner is not running"},
	}},
	{Title: "Notes", Rows: [][2]string{{"schedctl", "is an alias of sched. In zsh, a builtin hides sched until 'disable sched' is run."}}},
}

var markdownSyntax = regexp.MustCompile("[\\\\`*_<>\\[\\]&|~]")

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: mangen DIR")
	}
	if err := writePages(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func writePages(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root := cmd.NewApp().Root()
	commands := listCommands(root)
	// cobra/doc would list flags alphabetically as --home="". Use the sections and placeholders of --help instead.
	for _, command := range commands {
		command.Long, command.DisableAutoGenTag = formatDescription(command), true
	}
	for _, command := range commands {
		command.Use = escapeMarkdown(strings.TrimPrefix(cmd.FormatUsageLine(command), strings.TrimSuffix(command.CommandPath(), command.Name())))
		command.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
		names := []string{strings.ReplaceAll(command.CommandPath(), " ", "-")}
		if command == root {
			names = append(names, "schedctl")
		}
		for _, name := range names {
			if err := writePage(command, filepath.Join(dir, name+".1.gz")); err != nil {
				return err
			}
		}
	}
	return nil
}

func listCommands(parent *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{parent}
	for _, child := range parent.Commands() {
		if child.IsAvailableCommand() {
			commands = append(commands, listCommands(child)...)
		}
	}
	return commands
}

// formatDescription returns the description and help sections of command as Markdown.
func formatDescription(command *cobra.Command) string {
	markdown := strings.ReplaceAll(escapeMarkdown(cmp.Or(command.Long, command.Short+".")), "\n  ", "  \n")
	sections := cmd.ListHelpSections(command)
	if !command.HasParent() {
		sections = append(sections, rootSections...)
	}
	for _, section := range sections {
		markdown += "\n\n# " + strings.ToUpper(section.Title)
		for _, row := range section.Rows {
			markdown += "\n\n**" + escapeMarkdown(row[0]) + "**\n: " + escapeMarkdown(row[1])
		}
	}
	return markdown
}

func escapeMarkdown(text string) string { return markdownSyntax.ReplaceAllString(text, `\$0`) }

func writePage(command *cobra.Command, path string) error {
	var roff, compressed bytes.Buffer
	if err := doc.GenMan(command, &doc.GenManHeader{Source: "sched", Manual: "sched manual"}, &roff); err != nil {
		return err
	}
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(bytes.Replace(roff.Bytes(), []byte(".SH NAME"), []byte(roffPrelude+".SH NAME"), 1))
	if err = errors.Join(err, writer.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, compressed.Bytes(), 0o644)
}
