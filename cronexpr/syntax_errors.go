package cronexpr

import (
	"fmt"
	"strings"
)

// errorKind identifies the error at which the scanner stopped.
type errorKind uint8

const (
	unexpectedText errorKind = iota
	missingValue
	outOfRange
	unknownName
	badStep
	badOffset
	badNth
	bareL
	backwardYears
)

const bareLCause = "L needs a weekday before it"

// syntaxError converts the scanner's error to a SyntaxError. The field starts at offset in expr.
func (sc *scanner) syntaxError(expr string, offset int) *SyntaxError {
	e := &SyntaxError{Expr: expr, Field: fieldNames[sc.field], Offset: offset, Length: len(sc.text)}
	termStart := strings.LastIndexByte(sc.text[:sc.pos], ',') + 1
	term, _, _ := strings.Cut(sc.text[termStart:], ",")
	if len(sc.text) > maxQuotedRunes {
		// Truncating the field could hide the error, so mark only the term.
		e.Offset, e.Length = offset+termStart, len(term)
	}
	rest := truncate(term[sc.pos-termStart:])
	term = truncate(term)
	e.Fix = "use " + sc.describeAccepted()

	switch sc.errorKind {
	case unexpectedText:
		e.Cause = fmt.Sprintf("cannot read %q", term)
		if sc.pos > termStart {
			e.Cause = fmt.Sprintf("unexpected %q in %q", rest, term)
		}
		e.Fix = sc.suggestFix(rest)
	case missingValue:
		e.Cause = fmt.Sprintf("the range %q has no end", term)
		if term == "" {
			e.Cause, e.Fix = "the list has an empty item", "remove the extra comma, or the space next to it"
		}
	case outOfRange:
		e.Cause = truncate(sc.text[sc.start:sc.pos]) + " is out of range"
	case unknownName:
		e.Cause = fmt.Sprintf("unknown name %q", truncate(sc.text[sc.start:sc.pos]))
	case badStep:
		e.Cause, e.Fix = fmt.Sprintf("bad step in %q", term), "put a whole number of 1 or more after the /"
	case badOffset:
		e.Cause, e.Fix = fmt.Sprintf("bad offset in %q", term), "L-n counts 0 to 30 days back from the last day"
	case badNth:
		e.Cause, e.Fix = fmt.Sprintf("bad week number in %q", term), "put 1 to 5 after the #, as in FRI#3"
	case bareL:
		e.Cause, e.Fix = bareLCause, "write FRIL for the last Friday of the month, or SAT for Saturday"
	case backwardYears:
		e.Cause, e.Fix = fmt.Sprintf("the range %q runs backwards", term), "put the earlier year first"
	}
	if at := strings.Index(expr, ", "); at >= 0 && sc.errorKind != missingValue {
		// The space has shifted the following fields, so this field may be valid.
		return &SyntaxError{Expr: expr, Offset: at, Length: 2, Cause: "a blank after a comma starts a new field", Fix: "write the list without blanks"}
	}
	if sc.field == dayOfWeek && sc.text == term && FieldCount(expr) == 6 && len(term) > 1 {
		if term[0] == '/' && isLetter(term[1]) || term[:2] == "./" || term[:2] == "~/" {
			e.Cause, e.Fix = fmt.Sprintf("%q looks like a command", term), "give only the schedule here"
		}
	}
	return e
}

// describeAccepted lists the valid values of the field.
func (g *grammar) describeAccepted() string {
	numbers := fmt.Sprintf("%d-%d", g.min, g.max)
	switch {
	case g.field == month:
		return numbers + " or JAN-DEC"
	case g.field == dayOfWeek && g.min == 1:
		return numbers + " (1 is Sunday in quartz) or SUN-SAT"
	case g.field == dayOfWeek:
		return numbers + " (0 and 7 are Sunday) or SUN-SAT"
	}
	return numbers
}

// suggestFix returns a correction for rest, the text at which scanning stopped.
func (g *grammar) suggestFix(rest string) string {
	switch {
	case rest[0] == '?' && !g.isDay():
		return "? belongs in the two day fields, so check the number and the order of the fields"
	case rest[0] == '\'' || rest[0] == '"':
		return "remove the quotation marks from the expression"
	case rest[0] == '~' || rest == "H" || strings.HasPrefix(rest, "H/") || strings.HasPrefix(rest, "H("):
		return "an expression picks no value at random, so write one from " + g.describeAccepted() + "; to spread jobs out, use jitter"
	case g.field == dayOfMonth:
		return "use 1-31 with * , - /, or a single day in a form such as L, L-2, LW or 15W"
	case g.field == dayOfWeek:
		return "use " + g.describeAccepted() + " with * , - /, or a single day in a form such as FRIL or FRI#3"
	}
	return "use " + g.describeAccepted() + " with * , - /"
}

func zoneError(expr string) *SyntaxError {
	prefix, _, _ := strings.Cut(expr, " ")
	return &SyntaxError{
		Expr: expr, Length: len(prefix),
		Cause: "a time zone is not part of the expression", Fix: "remove " + escapeUnprintable(truncate(prefix)) + " and give the zone separately",
	}
}

func macroError(expr string) *SyntaxError {
	name, rest, _ := strings.Cut(expr, " ")
	e := &SyntaxError{Expr: expr, Length: len(name)}
	switch {
	case strings.EqualFold(name, "@reboot"):
		e.Cause, e.Fix = "@reboot is not a time schedule", "it fires when the machine starts, so it has no due times"
	case strings.EqualFold(name, "@every"):
		e.Cause, e.Fix = "@every is an interval, not a cron expression", "use an interval trigger, or a step such as */5 * * * *"
	case new(fieldTexts).expand(name, Unix):
		e.Offset, e.Length = len(name)+1, len(rest)
		e.Cause, e.Fix = fmt.Sprintf("unexpected %q after %s", truncate(rest), name), "a macro stands alone"
	default:
		e.Cause = fmt.Sprintf("unknown macro %q", truncate(name))
		e.Fix = "use @yearly, @annually, @monthly, @weekly, @daily, @midnight or @hourly"
	}
	return e
}

var layouts = [...]struct {
	min, max int
	fix      string
}{
	Auto:   {5, 7, "write 5 (minute hour day month weekday), 6 (seconds first) or 7 (year last)"},
	Unix:   {5, 5, "unix takes 5 (minute hour day month weekday)"},
	Spring: {6, 6, "spring takes 6 (second minute hour day month weekday)"},
	Quartz: {6, 7, "quartz takes 6 or 7 (second minute hour day month weekday, then an optional year)"},
}

func countError(expr string, count int, d Dialect) *SyntaxError {
	layout := layouts[d]
	e := &SyntaxError{Expr: expr, Offset: len(expr), Cause: "found " + plural(count, "field"), Fix: layout.fix}
	if count == 0 {
		e.Cause = "the expression has no fields"
	}
	if count > layout.max {
		e.Length = len(strings.SplitN(expr, " ", layout.max+1)[layout.max])
		e.Offset -= e.Length
	}
	if count >= layouts[Auto].min && count <= layouts[Auto].max {
		e.Fix += ", or use " + [...]string{"unix", "spring or quartz", "quartz"}[count-layouts[Auto].min]
		// Only a change to or from quartz renumbers the weekdays.
		if fields := strings.Fields(expr); (d == Quartz || count > 5) && strings.ContainsAny(fields[min(count, 6)-1], "01234567") {
			e.Fix += " with the weekdays written as names, since 1 is Sunday in quartz and Monday elsewhere"
		}
	}
	return e
}
