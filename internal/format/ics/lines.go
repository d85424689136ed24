package ics

import (
	"errors"
	"strings"
)

var unfolder = strings.NewReplacer("\n ", "", "\n\t", "")

// splitCalendars returns each VCALENDAR in content, with its lines normalized.
func splitCalendars(content string) ([]string, error) {
	var calendars []string
	var current strings.Builder
	for line := range strings.Lines(unfolder.Replace(strings.TrimSpace(content))) {
		// Concatenated files keep their byte order marks.
		line = normalizeLine(strings.TrimPrefix(line, "\ufeff"))
		isInside := current.Len() > 0
		switch begins := line == "BEGIN:VCALENDAR"; {
		case line == "":
		case begins && isInside:
			return nil, errors.New("the file is truncated: a calendar has no END:VCALENDAR before the next one")
		case begins || isInside:
			current.WriteString(line + "\n")
		case len(calendars) == 0:
			return nil, errNotICalendar
		case line == "BEGIN:VEVENT":
			return nil, errors.New("there is an event after END:VCALENDAR")
		}
		if isInside && line == "END:VCALENDAR" {
			calendars = append(calendars, current.String())
			current.Reset()
		}
	}
	switch {
	case current.Len() > 0:
		return nil, errors.New("the file is truncated: it does not end with END:VCALENDAR")
	case len(calendars) == 0:
		return nil, errNotICalendar
	}
	return calendars, nil
}

// normalizeLine writes the names of a content line's property, parameters and component
// in upper case, which the parser requires. It returns "" for a property without a value.
func normalizeLine(line string) string {
	text := []byte(strings.TrimSpace(line))
	isName, isQuoted := true, false
	for i, c := range text {
		switch {
		case c == '"':
			isQuoted = !isQuoted
		case isQuoted:
		case c == ':' && i == len(text)-1:
			return ""
		case c == ':':
			if name := string(text[:i]); name == "BEGIN" || name == "END" {
				return name + ":" + strings.ToUpper(strings.TrimSpace(string(text[i+1:])))
			}
			return string(text)
		case c == ';' || c == '=':
			isName = c == ';'
		case isName && 'a' <= c && c <= 'z':
			text[i] = c - 'a' + 'A'
		}
	}
	return string(text)
}
