package cmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

// maxTerminalChanges limits the changes that are listed on a terminal, except in a dry run.
const maxTerminalChanges = 200

// reportApplied prints the result of apply or import, and starts the runner if needed. With --json, the caller has
// already printed the JSON.
func (a *App) reportApplied(cmd *cobra.Command, path string, applied *service.ApplyResult, options applyOptions) error {
	if len(applied.Problems) > 0 {
		return applied.Problems.Err(inputfile.DisplayName(path))
	}
	if !options.asJSON {
		a.printDiff(applied.Changes, options.dryRun)
		a.printSuccess("%s", summarizeChanges(applied, options.dryRun))
	}
	a.printWarnings(applied.Warnings)
	if len(applied.Adopted) > 0 {
		a.printInfo("%s to this file from now on, so --prune can remove them: %s",
			formatJobCount(applied.Adopted, "belongs", "belong"), text.Summarize(applied.Adopted))
	}
	if len(applied.Leftover) > 0 {
		a.printWarning("%s still stored but no longer in %s: %s; --prune removes them", formatJobCount(applied.Leftover, "is", "are"),
			inputfile.DisplayName(path), text.Summarize(applied.Leftover))
	}
	if !options.dryRun && needsRunner(applied) {
		a.ensureRunner(cmd.Context())
	}
	return nil
}

func formatJobCount(names []string, singular, plural string) string {
	if len(names) == 1 {
		return "1 job " + singular
	}
	return text.Plural(len(names), "job") + " " + plural
}

func needsRunner(applied *service.ApplyResult) bool {
	return applied.Unchanged > 0 || slices.ContainsFunc(applied.Changes, func(c service.Change) bool {
		return c.Kind == "job" && c.Action != service.Removed
	})
}

func (a *App) printWarnings(warnings inputfile.Problems) {
	for _, warning := range formatProblems(warnings) {
		a.printWarning("%s", warning)
	}
}

func formatProblems(problems inputfile.Problems) []string {
	problems.Sort()
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = problem.String()
	}
	return lines
}

func (a *App) printDiff(changes []service.Change, showAll bool) {
	visible := changes
	if a.Out.Terminal && !showAll {
		visible = changes[:min(len(changes), maxTerminalChanges)]
	}
	var nameWidth, scheduleWidth int
	for _, c := range visible {
		if c.Command != "" {
			nameWidth, scheduleWidth = max(nameWidth, console.Width(c.Name)), max(scheduleWidth, console.Width(c.Schedule))
		}
	}
	marks := map[service.Action]console.Cell{
		service.Added: {Text: "+", Style: console.Green}, service.Changed: {Text: "~", Style: console.Yellow},
		service.Removed: {Text: "-", Style: console.Red},
	}
	for _, c := range visible {
		mark := marks[c.Action]
		prefix := a.Out.Colorize(mark.Style, mark.Text+" "+c.Kind) + " "
		if c.Command != "" {
			a.Out.Printf("%s%s  %s  %s\n", prefix, console.Pad(c.Name, min(nameWidth, 30)),
				console.Pad(text.SanitizeLine(c.Schedule), min(scheduleWidth, 24)), a.Out.Colorize(console.Faint, text.SanitizeLine(c.Command)))
			continue
		}
		a.Out.Printf("%s%s\n", prefix, c.Name)
		for i := range c.Options {
			c.Options[i].From, c.Options[i].To = truncateValue(c.Options[i].From), truncateValue(c.Options[i].To)
		}
		fields := buildChangeFields(c.Options)
		if c.Action == service.Added {
			for i, option := range c.Options {
				fields[i].Text = option.To
			}
		}
		a.Out.PrintFields("    ", fields...)
	}
	if len(visible) < len(changes) {
		a.Out.Printf("… and %d more\n", len(changes)-len(visible))
	}
}

// truncateValue shortens a long value, such as the date list of a calendar.
func truncateValue(value string) string {
	const maxLength = 1000
	if len(value) <= maxLength {
		return value
	}
	return strings.ToValidUTF8(value[:maxLength], "") + "…"
}

// summarizeChanges counts the changes: "2 jobs added, 1 pool changed, 5 jobs unchanged".
func summarizeChanges(applied *service.ApplyResult, dryRun bool) string {
	var parts []string
	for _, action := range []service.Action{service.Added, service.Changed, service.Removed} {
		counts := map[string]int{}
		for _, c := range applied.Changes {
			if c.Action == action {
				counts[c.Kind]++
			}
		}
		verb := strings.TrimSuffix(string(action), "e") + "ed"
		if dryRun {
			verb = "to " + string(action)
		}
		for _, kind := range []string{"job", "pool", "calendar"} {
			if counts[kind] > 0 {
				parts = append(parts, text.Plural(counts[kind], kind)+" "+verb)
			}
		}
	}
	if applied.Unchanged > 0 {
		parts = append(parts, text.Plural(applied.Unchanged, "job")+" unchanged")
	}
	summary := cmp.Or(strings.Join(parts, ", "), "there are no jobs in the file")
	switch {
	case len(applied.Changes) == 0:
		return "No changes: " + summary
	case dryRun:
		return "Dry run: " + summary
	}
	return summary
}
