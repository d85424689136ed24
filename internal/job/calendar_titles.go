package job

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// The options that describe a calendar's entries, and exclude nothing themselves.
const (
	// TitleOption values consist of an entry, a space and the event's title.
	TitleOption = "title"
	// OmittedEventOption values describe an event that is not excluded: an entry, a title and the reason in
	// parentheses.
	OmittedEventOption = "left-out"
)

func parseTitle(text string) ([]string, error) {
	if !utf8.ValidString(text) {
		return nil, Invalidf("%q is not UTF-8, so export could not write it", text)
	}
	words := strings.Fields(text)
	if len(words) < 2 {
		return nil, Invalidf("%q is not an entry and a title; write '2027-12-24 Christmas Eve'", text)
	}
	return []string{strings.Join(words, " ")}, nil
}

// FindTitles returns the titles of an entry, such as 2027-12-24 or SAT.
func (c *Calendar) FindTitles(entry string) (titles []string) {
	first, _ := slices.BinarySearch(c.Titles, entry+" ")
	for _, line := range c.Titles[first:] {
		title, found := strings.CutPrefix(line, entry+" ")
		if !found {
			break
		}
		titles = append(titles, title)
	}
	return titles
}

// hasTitledEntry reports whether the calendar contains the entry named by line, a value of TitleOption.
func (c *Calendar) hasTitledEntry(line string) bool {
	entry, _, _ := strings.Cut(line, " ")
	return slices.ContainsFunc([][]string{c.Dates, c.Include, c.Annual, c.Monthly, c.Weekdays, c.Between}, func(entries []string) bool {
		_, found := slices.BinarySearch(entries, entry)
		return found
	})
}

// pruneTitles deletes the titles of removed entries, and the omitted events that have since been added.
func (c *Calendar) pruneTitles() {
	c.Titles = slices.DeleteFunc(c.Titles, func(line string) bool { return !c.hasTitledEntry(line) })
	c.OmittedEvents = slices.DeleteFunc(c.OmittedEvents, func(line string) bool {
		event, _, _ := strings.CutLast(line, " (")
		_, found := slices.BinarySearch(c.Titles, event)
		return found
	})
}

// DescribeExpiry returns a predicate such as "excludes nothing after 2019-06-07" if all
// dates of the calendar are past, and otherwise "".
func (c *Calendar) DescribeExpiry(now time.Time) string {
	// An imported event with an unbounded recurrence never expires.
	for _, entry := range slices.Concat(c.Annual, c.Monthly, c.Weekdays) {
		if len(c.FindTitles(entry)) > 0 {
			return ""
		}
	}
	var last time.Time
	for _, entry := range c.Dates {
		if s, err := parseDateRange(entry); err == nil && s.to.After(last) {
			last = s.to
		}
	}
	// Jobs in other zones may be a day behind.
	if last.IsZero() || !dateOf(last).Before(dateOf(now).Add(-day)) {
		return ""
	}
	if c.Base != "" || len(c.Annual)+len(c.Monthly)+len(c.Weekdays)+len(c.Between)+len(c.Cron) > 0 {
		return "has a list of dates that excludes nothing after " + last.Format(time.DateOnly)
	}
	return "excludes nothing after " + last.Format(time.DateOnly)
}
