package crontab

import (
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
)

// field is one of the five columns of a schedule.
type field struct {
	low, high int
	// defaultHigh is the upper bound of a~. For days, it is the last date that every month has.
	defaultHigh int
	// names are three letters for each value from low on.
	names string
}

var columns = [5]field{
	{0, 59, 59, ""}, {0, 23, 23, ""}, {1, 31, 28, ""},
	{1, 12, 12, "janfebmaraprmayjunjulaugsepoctnovdec"}, {0, 7, 6, "sunmontuewedthufrisat"},
}

func (f field) parseValue(text string) (int, bool) {
	if n, err := strconv.Atoi(text); err == nil {
		return n, f.low <= n && n <= f.high
	}
	if len(text) < 3 {
		return 0, false
	}
	at := strings.Index(f.names, strings.ToLower(text[:3]))
	return f.low + at/3, at >= 0 && at%3 == 0
}

// freeBSDMacros are FreeBSD's additions to the macros of cronexpr.
var freeBSDMacros = map[string]string{"@every_minute": "* * * * *", "@every_second": "* * * * * *"}

// isDelayMacro reports whether schedule is FreeBSD's @N: N seconds after each run ends.
func isDelayMacro(schedule string) bool {
	digits, found := strings.CutPrefix(schedule, "@")
	return found && digits != "" && strings.Trim(digits, "0123456789") == ""
}

// parseSchedule validates fields, resolves their random ranges and stores the result in e.
func (p *parser) parseSchedule(e *Entry, fields []string) error {
	if strings.EqualFold(e.Schedule, job.Reboot) {
		e.cron = job.Reboot
		return nil
	}
	if expr := freeBSDMacros[strings.ToLower(e.Schedule)]; expr != "" {
		e.cron = expr
		return nil
	}
	if isDelayMacro(e.Schedule) {
		seconds, err := strconv.ParseInt(e.Schedule[1:], 10, 32)
		if err != nil || seconds == 0 {
			return job.Invalidf("%.40q is not a delay; write @ and a number of seconds from 1 to %d", e.Schedule, math.MaxInt32)
		}
		e.fixedDelay = time.Duration(seconds) * time.Second
		return nil
	}
	if len(e.Schedule) > cronexpr.MaxLength {
		return job.Invalidf("the schedule is over the limit of 4 KiB")
	}
	if len(fields) == len(columns) && strings.Contains(e.Schedule, "~") {
		// The seed includes the host name, so that ~ spreads the load across machines.
		host, _ := os.Hostname()
		for i := range fields {
			seed := crc32.ChecksumIEEE(fmt.Append(nil, i, host, e.User, e.Command))
			var err error
			if fields[i], err = columns[i].resolveRandom(fields[i], int(seed>>1)); err != nil {
				return err
			}
		}
	}
	e.cron = strings.Join(fields, " ")
	parsed, err := cronexpr.Parse(e.cron, cronexpr.Unix)
	switch {
	case err != nil:
		return job.CronError(err)
	case parsed.NeedsCalendar():
		return job.Invalidf("the C in %q needs a calendar, which a crontab cannot name", e.cron)
	}
	if e.neverFires = hasNoFires(parsed); e.neverFires {
		p.warn(p.line, "there is no such date as %q, so the job is paused", e.cron)
	}
	if difference := describeCronDifference(numberFinalSundays(fields)); difference != "" {
		p.warn(p.line, "%s", difference)
	}
	return nil
}

func hasNoFires(s *cronexpr.Schedule) bool { return s.Next(time.Unix(-1, 0).UTC()).IsZero() }

// NeverFires reports whether spec.Cron matches no date, which is a common way to disable a crontab line.
func NeverFires(spec *job.Spec) bool {
	parsed, err := cronexpr.Parse(spec.Cron, spec.Dialect)
	return err == nil && !parsed.NeedsCalendar() && hasNoFires(parsed)
}

// resolveRandom replaces each a~b with one value in that range, and each a~b/n with a
// stepped range that starts at one.
func (f field) resolveRandom(text string, seed int) (string, error) {
	terms := strings.Split(text, ",")
	for i, term := range terms {
		span, stepText, stepped := strings.Cut(term, "/")
		first, last, random := strings.Cut(span, "~")
		if !random {
			continue
		}
		from, fromOK := f.parseValue(first)
		to, toOK := f.parseValue(last)
		if first == "" {
			from, fromOK = f.low, true
		}
		if last == "" {
			to, toOK = max(from, f.defaultHigh), true
		}
		step, _ := strconv.Atoi(stepText)
		switch {
		case !fromOK || !toOK || to < from || stepped && step < 1:
			return "", job.Invalidf("%.40q is not a valid random range; write a~b with %d <= a <= b <= %d", term, f.low, f.high)
		case stepped:
			terms[i] = fmt.Sprintf("%d-%d/%d", from+seed%min(step, to-from+1), to, step)
		default:
			terms[i] = strconv.Itoa(from + seed%(to-from+1))
		}
	}
	return strings.Join(terms, ","), nil
}

// numberFinalSundays writes Sunday as 7 where it ends a range without a step, as in MON-SUN.
// cronie reads it so (get_range in entry.c); other crons do not.
func numberFinalSundays(fields []string) []string {
	const weekdayIndex = 4
	if len(fields) != len(columns) {
		return fields
	}
	terms := strings.Split(fields[weekdayIndex], ",")
	for i, term := range terms {
		first, last, _ := strings.Cut(term, "-")
		if value, ok := columns[weekdayIndex].parseValue(last); ok && value == 0 && !strings.Contains(last, "/") {
			terms[i] = first + "-7"
		}
	}
	return append(slices.Clone(fields[:weekdayIndex]), strings.Join(terms, ","))
}

// describeCronDifference describes the first term in fields that cron interprets differently, or returns "".
func describeCronDifference(fields []string) string {
	if len(fields) != len(columns) {
		return ""
	}
	for i, f := range columns {
		for term := range strings.SplitSeq(fields[i], ",") {
			span, _, _ := strings.Cut(term, "/")
			ends := strings.Split(span, "-")
			var values []int
			for _, end := range ends {
				if value, ok := f.parseValue(end); ok && !strings.Contains(end, "#") {
					values = append(values, value)
				}
			}
			switch {
			case span == "*":
			case len(values) < len(ends) || len(ends) == 1 && span != term:
				return fmt.Sprintf("sched reads %q, but cron would have rejected the line", term)
			case !slices.IsSorted(values):
				return fmt.Sprintf("the range %s wraps around in sched; under cron it does not", span)
			}
		}
	}
	return ""
}

// expandToLists rewrites the wrapping ranges and open steps of a valid five-field expr as lists. It returns "" if
// expr has other terms that cron does not support.
func expandToLists(expr string) string {
	fields := strings.Fields(expr)
	for i, f := range columns {
		isolated := []string{"*", "*", "*", "*", "*"}
		isolated[i] = fields[i]
		if describeCronDifference(isolated) == "" {
			continue
		}
		parsed, err := cronexpr.Parse(strings.Join(isolated, " "), cronexpr.Unix)
		if letters := strings.ToUpper(fields[i]); err != nil || strings.ContainsAny(letters, "?#") ||
			i == 2 && strings.ContainsAny(letters, "LWC") || i == 4 && strings.ContainsAny(letters, "LC") {
			return ""
		}
		var values []string
		for value := f.low; value <= f.high && (i != 4 || value < 7); value++ {
			at := [5]int{0, 0, 1, 1, 0}
			at[i] = value
			// The year 2023 began on a Sunday.
			if parsed.Matches(time.Date(2023, time.Month(at[3]), at[2]+at[4], at[1], at[0], 0, 0, time.UTC)) {
				values = append(values, strconv.Itoa(value))
			}
		}
		fields[i] = strings.Join(values, ",")
	}
	return strings.Join(fields, " ")
}
