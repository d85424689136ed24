package jobfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sched/sched/internal/job"
)

// Writer builds a file that Read parses into the same jobs, pools and calendars. It omits options with default
// values.
type Writer struct{ out strings.Builder }

// String returns the file.
func (w *Writer) String() string { return w.out.String() }

// Catalog writes the pools and calendars.
func (w *Writer) Catalog(catalog *job.Catalog) {
	for _, name := range catalog.PoolNames() {
		if pool := catalog.Pools[name]; pool != job.NewDefaultPool() {
			w.writeHeader(poolsKey, name)
			for _, option := range job.PoolOptions.ListNonDefault(&pool) {
				w.writeOption(option.Name, option.Kind, option.Values(&pool))
			}
		}
	}
	for _, name := range catalog.CalendarNames() {
		calendar := catalog.Calendars[name]
		w.writeHeader(calendarsKey, name)
		for _, option := range job.CalendarOptions.ListNonDefault(&calendar) {
			w.writeOption(option.Name, option.Kind, option.Values(&calendar))
		}
	}
}

// Job writes spec. It returns an error and writes nothing if a value is not UTF-8.
func (w *Writer) Job(spec *job.Spec) error {
	assignments := job.JobOptions.ListNonDefault(spec)
	for _, option := range assignments {
		if !utf8.ValidString(option.Text(spec)) {
			return fmt.Errorf("the %s of %s is not UTF-8, which TOML cannot hold; change it with: sched edit %[2]s --%[1]s", option.Name, spec.Name)
		}
	}
	// The trigger and the command come first.
	slices.SortStableFunc(assignments, func(a, b *job.Option[job.Spec]) int { return sortRank(a) - sortRank(b) })
	w.writeHeader(jobsKey, spec.Name)
	for _, option := range assignments {
		switch {
		case option.Implied(spec):
		case option.Kind == job.KindCommand && len(spec.Command.Args) > 0:
			w.writeLine(option.Name, formatList(spec.Command.Args))
		default:
			w.writeOption(option.Name, option.Kind, option.Values(spec))
		}
	}
	return nil
}

func sortRank(option *job.Option[job.Spec]) int {
	switch {
	case option.Trigger:
		return 0
	case option.Kind == job.KindCommand:
		return 1
	}
	return 2
}

// WriteJob formats spec for editing, and lists the unused options in comments.
func WriteJob(spec *job.Spec) (string, error) {
	var w Writer
	if err := w.Job(spec); err != nil {
		return "", err
	}
	w.out.WriteString("\n# Other keys:\n")
	assignments := job.JobOptions.ListNonDefault(spec)
	for _, option := range job.JobOptions.All {
		if !slices.Contains(assignments, option) {
			fmt.Fprintf(&w.out, "#   %-14s %s\n", option.Name, option.Help)
		}
	}
	return w.String(), nil
}

func (w *Writer) writeHeader(kind, name string) {
	if w.out.Len() > 0 {
		w.out.WriteByte('\n')
	}
	w.out.WriteString("[" + kind + "." + formatKey(name) + "]\n")
}

func (w *Writer) writeLine(key, value string) { w.out.WriteString(key + " = " + value + "\n") }

func (w *Writer) writeOption(name string, kind job.Kind, values []string) {
	switch {
	case len(values) == 0:
	case kind == job.KindVariables:
		for _, variable := range values {
			variableName, value, _ := strings.Cut(variable, "=")
			w.writeLine(name+"."+formatKey(variableName), quote(value))
		}
	case kind == job.KindList:
		w.writeLine(name, formatList(values))
	case kind == job.KindBool, kind == job.KindInt, kind == job.KindFloat:
		w.writeLine(name, values[0])
	default:
		w.writeLine(name, quote(values[0]))
	}
}

// formatList formats members as a TOML array. A long array has one element per line, to keep diffs small.
func formatList(members []string) string {
	quoted := make([]string, len(members))
	for i, member := range members {
		quoted[i] = quote(member)
	}
	if short := strings.Join(quoted, ", "); len(short) <= 80 {
		return "[" + short + "]"
	}
	return "[\n  " + strings.Join(quoted, ",\n  ") + ",\n]"
}

func formatKey(key string) string {
	if strings.ContainsFunc(key, func(r rune) bool { return r >= utf8.RuneSelf || r == '.' || !job.IsNameRune(r) }) {
		return quote(key)
	}
	return key
}

// quote formats text as a TOML string. Unlike go-toml's encoder, it escapes every unprintable character.
func quote(text string) string {
	needsEscape := func(r rune) bool { return !unicode.IsPrint(r) }
	if strings.ContainsAny(text, `"\`) && !strings.Contains(text, "'") && !strings.ContainsFunc(text, needsEscape) {
		return "'" + text + "'"
	}
	out := append(make([]byte, 0, len(text)+2), '"')
	for _, r := range text {
		switch at := strings.IndexRune("\"\\\n\t", r); {
		case at >= 0:
			out = append(out, '\\', `"\nt`[at])
		case !needsEscape(r):
			out = utf8.AppendRune(out, r)
		case r <= 0xffff:
			out = fmt.Appendf(out, `\u%04X`, r)
		default:
			out = fmt.Appendf(out, `\U%08X`, r)
		}
	}
	return string(append(out, '"'))
}
