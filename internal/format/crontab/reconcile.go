package crontab

import (
	"fmt"
	"strings"
	"time"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

// Reconcile returns source, which was parsed as table, with the schedules and commands that
// its jobs have now. It deletes the line of a removed job and adds one for a restored job.
// index pairs the lines of source with jobs, and updated does so for the result.
func Reconcile(source string, table *Table, index Index, jobs []*job.Job) (result string, updated Index) {
	unlisted := make(map[string]*job.Job, len(jobs))
	for _, j := range jobs {
		unlisted[j.Spec.Name] = j
	}
	indexByLine := make(map[int]IndexEntry, len(index))
	for _, entry := range index {
		indexByLine[entry.Line] = entry
	}
	// A replacement that is empty deletes the line.
	replacements := map[int]string{}
	for _, e := range table.allEntries() {
		entry := indexByLine[e.Line]
		var spec *job.Spec
		if j := unlisted[entry.Job]; j != nil && (entry.ID == 0 || entry.ID == j.ID) {
			spec = &j.Spec
			delete(unlisted, entry.Job)
		}
		switch {
		case spec == nil && (!e.commented || e.placeholder && entry.Job != ""):
			replacements[e.Line], replacements[e.markerLine] = "", ""
		case spec == nil:
		case e.commented || !e.hasTrigger(spec) || !e.hasCommand(spec):
			replacements[e.Line] = rewriteLine(e, spec) + "\n"
		}
	}

	var out strings.Builder
	inputLine, outputLine := 0, 0
	for line := range strings.Lines(source) {
		inputLine++
		if replacement, found := replacements[inputLine]; found {
			line = replacement
		}
		if line == "" {
			continue
		}
		out.WriteString(line)
		outputLine++
		if entry, found := indexByLine[inputLine]; found {
			entry.Line = outputLine
			updated = append(updated, entry)
		}
	}
	if len(unlisted) > 0 && out.Len() > 0 && !strings.HasSuffix(out.String(), "\n") {
		out.WriteString("\n")
	}
	for _, j := range jobs {
		if unlisted[j.Spec.Name] != nil {
			lines := formatComment(j.Spec.Description) + rewriteLine(&Entry{}, &j.Spec) + "\n"
			out.WriteString(lines)
			outputLine += strings.Count(lines, "\n")
			updated = append(updated, IndexEntry{Line: outputLine, Job: j.Spec.Name})
		}
	}
	return out.String(), updated
}

// formatComment returns the comment line that gives a job its description, or "".
func formatComment(description string) string {
	description = text.SanitizeLine(description)
	if start := strings.LastIndex(description, "Ansible: "); start >= 0 {
		return "#" + description[start:] + "\n"
	}
	if description == "" {
		return ""
	}
	return "# " + description + "\n"
}

// hasTrigger reports whether the schedule of e is the trigger of spec.
func (e *Entry) hasTrigger(spec *job.Spec) bool {
	if spec.Cron == e.cron && spec.FixedDelay == e.fixedDelay {
		return spec.Cron != "" || spec.FixedDelay != 0
	}
	// A random value depends on the host and the command, so any value in the range matches.
	written, resolved := strings.Fields(e.Schedule), strings.Fields(spec.Cron)
	if !strings.Contains(e.Schedule, "~") || len(written) != len(columns) || len(resolved) != len(columns) {
		return false
	}
	for i, column := range columns {
		if !column.isPossibleChoice(written[i], resolved[i]) {
			return false
		}
	}
	return true
}

// isPossibleChoice reports whether resolveRandom can return picked for written.
func (f field) isPossibleChoice(written, resolved string) bool {
	terms, results := strings.Split(written, ","), strings.Split(resolved, ",")
	if len(terms) != len(results) {
		return false
	}
	for i, term := range terms {
		found := false
		for seed := 0; seed <= f.high && !found; seed++ {
			result, _ := f.resolveRandom(term, seed) // the term has been parsed before
			found = result == results[i]
		}
		if !found {
			return false
		}
	}
	return true
}

// hasCommand reports whether e has the command and input of spec. The input of a line always ends in a newline.
func (e *Entry) hasCommand(spec *job.Spec) bool {
	command := strings.TrimSpace(spec.Command.String())
	code, _ := cutTrailingComment(e.Command)
	return (strings.TrimSpace(e.Command) == command || code == command) && (e.Stdin == spec.Stdin || e.Stdin == spec.Stdin+"\n")
}

// rewriteLine returns the line for spec. The unchanged parts of e keep their original text.
func rewriteLine(e *Entry, spec *job.Spec) string {
	schedule, command := e.scheduleText, e.commandText
	if !e.hasTrigger(spec) {
		schedule = formatTrigger(spec) + " "
	}
	if !e.hasCommand(spec) {
		command = strings.TrimSpace(spec.Command.String())
		// python-crontab finds its line by the trailing comment.
		_, oldComment := cutTrailingComment(e.Command)
		if _, comment := cutTrailingComment(command); comment == "" && oldComment != "" {
			command += " # " + oldComment
		}
		command = joinPercent(command, spec.Stdin)
	}
	line := schedule + e.optionText + command
	if !strings.ContainsAny(line, "\r\n") {
		table, _ := Parse(line, Options{SkipInstallChecks: true})
		if table != nil && len(table.Entries) == 1 && table.Entries[0].hasCommand(spec) && strings.TrimSpace(schedule) != "" {
			return line
		}
	}
	return text.SanitizeLine(fmt.Sprintf("%s%s: runs %s: %s (not expressible as a crontab line; deleting this comment removes the job)",
		placeholderPrefix, spec.Name, spec.ScheduleText(), spec.Command))
}

// formatTrigger returns the trigger of spec as Parse reads it, or "" if there is no such form.
func formatTrigger(spec *job.Spec) string {
	switch {
	case spec.FixedDelay > 0 && spec.FixedDelay%time.Second == 0:
		return fmt.Sprintf("@%d", spec.FixedDelay/time.Second)
	case spec.Cron == "" || spec.Cron == job.Reboot:
		return spec.Cron
	case spec.Cron == freeBSDMacros["@every_second"]:
		return "@every_second"
	}
	parsed, err := cronexpr.Parse(spec.Cron, spec.Dialect)
	if err != nil {
		return ""
	}
	if parsed.Dialect() == cronexpr.Unix {
		return spec.Cron
	}
	expr, err := parsed.Translate(cronexpr.Unix)
	if err != nil {
		return ""
	}
	return expr
}

// joinPercent is the inverse of splitPercent.
func joinPercent(command, stdin string) string {
	line := strings.ReplaceAll(command, "%", `\%`)
	if stdin != "" {
		line += "%" + strings.NewReplacer("%", `\%`, "\n", "%").Replace(stdin)
	}
	return line
}

// Describe returns index with the Key and Command of each line of table, which it belongs to.
func (index Index) Describe(table *Table) Index {
	byLine := make(map[int]IndexEntry, len(index))
	for _, entry := range index {
		byLine[entry.Line] = entry
	}
	var described Index
	for _, e := range table.allEntries() {
		entry := e.IndexEntry("")
		stored := byLine[e.Line]
		entry.Job, entry.ID, entry.WasPaused = stored.Job, stored.ID, stored.WasPaused
		described = append(described, entry)
	}
	return described
}
