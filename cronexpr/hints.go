package cronexpr

import (
	"slices"
	"strings"
)

// The hints in this file rewrite an expression for another dialect. They write
// weekdays as names, because the dialects number them differently.

// addYearHint replaces the fix of e if texts are five fields and a year, without seconds.
func addYearHint(e *SyntaxError, texts *fieldTexts, d Dialect) {
	fields := slices.Clone(texts[:year])
	if minutes, isWrapped := strings.CutPrefix(fields[0], "cron("); isWrapped && minutes != "" {
		fields[0], fields[5] = minutes, strings.TrimSuffix(fields[5], ")")
	}
	yearText := fields[5]
	// AWS requires a ? in one day field and numbers weekdays as Quartz does.
	isAWS := fields[2] == "?" || fields[4] == "?"
	if n, end := scanDigits(yearText, 0); !isAWS && (end != 4 || n < minYear) {
		return
	}
	source := &Schedule{dialect: Unix, text: strings.Join(fields[:5], " ")}
	if isAWS || d == Quartz {
		source = &Schedule{dialect: Quartz, text: "0 " + source.text}
	}
	sourceTexts := source.fieldTexts()
	if source.parseFields(&sourceTexts) != nil {
		return
	}
	cause := "a year needs seven fields, so"
	if isAWS {
		cause = "if the last field is a year, as on AWS,"
	}
	if d == Unix || d == Spring {
		cause += " use the quartz dialect and"
	}
	suggestion, err := source.Translate(Quartz)
	switch {
	case source.dialect == Quartz:
		suggestion = source.Named()
	case err != nil:
		e.Fix = "only quartz has a year field, and it cannot restrict both day fields; remove the year and use --start and --end"
		return
	case isUnrestricted(fields[4]):
		suggestion = strings.Replace(suggestion, "?", "*", 1)
	}
	suggestion += " " + yearText
	if suggested := (&Schedule{dialect: Quartz, text: suggestion}); len(suggestion) <= MaxLength {
		if suggestedTexts := suggested.fieldTexts(); suggested.parseFields(&suggestedTexts) == nil {
			e.Fix = cause + " put the seconds first: " + suggestion
		}
	}
}

// bothDayFieldsFix returns the fix for a Quartz schedule that restricts both day fields.
func (s *Schedule) bothDayFieldsFix(texts fieldTexts) string {
	const fix = "put ? in one of them"
	if texts[year] != "" && texts[year] != "*" {
		return fix
	}
	texts[year] = ""
	return fix + ", or use the spring dialect, where both must match: " + texts.withField(dayOfWeek, s.weekdayTerms().String())
}

// nameWeekdays rewrites fix with weekday names, so that Auto parses it as the schedule's dialect does.
func (s *Schedule) nameWeekdays(fix string) string {
	if s.dialect == Unix || FieldCount(fix) != 6 {
		return fix
	}
	fixed, err := Parse(fix, s.dialect)
	if err != nil {
		return fix
	}
	return fixed.Named()
}
