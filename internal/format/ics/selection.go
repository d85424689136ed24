package ics

import (
	"regexp"
	"slices"
	"strings"

	ical "github.com/arran4/golang-ical"

	"github.com/sched/sched/internal/job"
)

// Selection overrides which events of a file are excluded.
type Selection struct {
	// Match, if not nil, selects events by title, regardless of their kind.
	Match *regexp.Regexp
	// All excludes observances and make-up working days too.
	All bool
}

// ParseMatch compiles the value of ics-match. The empty pattern gives nil.
func ParseMatch(pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	match, err := regexp.Compile(pattern)
	if err != nil {
		return nil, &job.InputError{Option: "ics-match", Message: "ics-match: " + err.Error()}
	}
	return match, nil
}

// eventKind is the classification of an event in a holiday feed.
type eventKind uint8

const (
	unmarked eventKind = iota
	dayOff
	workingDay
	observance
)

func classifyEvent(component *ical.ComponentBase, title string) eventKind {
	switch specialDay := strings.ToUpper(getProperty(component, "X-APPLE-SPECIAL-DAY")); {
	case specialDay == "WORK-HOLIDAY":
		return dayOff
	case specialDay == "ALTERNATE-WORKDAY" || isWorkingDayTitle(title):
		return workingDay
	case isObservance(component):
		return observance
	}
	return unmarked
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// isWorkingDayTitle recognizes the make-up working days of Chinese and Taiwanese feeds.
func isWorkingDayTitle(title string) bool {
	switch {
	case containsAny(title, "不上班", "不用上班", "无需上班", "停止上班", "暂停上班", "不补班", "不補班", "免補班", "（休）", "(休)"):
		return false // "no work", "no make-up day", "(rest)"
	case containsAny(title, "补班", "補班", "调休上班", "補行上班", "（班）", "(班)", "【班】", "[班]"):
		return true // "make-up work", "(work)"
	}
	// A holiday's title may say when work resumes.
	return strings.Contains(title, "上班") && !strings.Contains(title, "放假")
}

func isObservance(component *ical.ComponentBase) bool {
	heading, hint, _ := strings.Cut(strings.ReplaceAll(getProperty(component, ical.ComponentPropertyDescription), `\n`, "\n"), "\n")
	labels := []string{heading}
	for _, property := range component.GetProperties(ical.ComponentPropertyCategories) {
		labels = append(labels, strings.Split(property.Value, ",")...)
	}
	isLabel := func(label string) bool {
		return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(label)), "s") == "observance"
	}
	// In other languages, Google's label is followed by the menu path that hides observances.
	hasGoogleHint := !strings.ContainsAny(hint, "\n<") && strings.Contains(hint, "Google") && strings.Contains(hint, ">") &&
		!strings.Contains(strings.ToLower(heading), "holiday") && strings.HasSuffix(getProperty(component, ical.ComponentPropertyUniqueId), "@google.com")
	return hasGoogleHint || slices.ContainsFunc(labels, isLabel)
}

// markObservances handles Apple's feeds, which mark each day off and also list festivals and solar terms.
func markObservances(events []*event) {
	if !slices.ContainsFunc(events, func(e *event) bool { return e.kind == dayOff }) {
		return
	}
	for _, e := range events {
		if e.kind == unmarked && !containsAny(e.summary, "放假", "（休）", "(休)") {
			e.kind = observance
		}
	}
}

// getSkipReason returns the reason for omitting e, or "".
func (s Selection) getSkipReason(e *event) string {
	switch {
	case e.cancelled:
		return "cancelled"
	case s.Match != nil && !s.Match.MatchString(e.summary):
		return "no match"
	case s.Match == nil && !s.All && e.kind == observance:
		return "observance"
	}
	return ""
}
