package crontab

import (
	"slices"
	"strings"
)

// matchMarkers pairs lines by a marker that only one unmatched line of each version has.
func (m *matcher) matchMarkers(includeLine lineFilter) {
	markerToken := func(l *Line) []string {
		return slices.DeleteFunc([]string{l.Key.Marker}, func(s string) bool { return s == "" })
	}
	m.matchTokens(tokenPass{
		includeLine: includeLine, includePrevious: isCurrentJob, tokens: markerToken,
		accept: func(_, _ *Line) bool { return true },
	})
}

// matchEdits pairs lines whose commands differ.
func (m *matcher) matchEdits(includeLine lineFilter, includeJob previousFilter) {
	includePrevious := func(p *Previous) bool { return includeJob(p) && p.Presence != Orphaned }
	pass := tokenPass{includeLine: includeLine, includePrevious: includePrevious, countMatched: true}

	// Edited arguments: the same program and schedule, and a word that identifies the line among those.
	pass.tokens = func(l *Line) []string { return prefixWords(l.Key.Schedule+programName(l.Command), l.Command) }
	pass.accept = isCompatible
	m.matchTokens(pass)

	// An edited command below the same comment.
	pass.tokens = func(l *Line) []string { return []string{l.Key.Description} }
	pass.accept = func(a, b *Line) bool {
		return a.Key.Description != "" && isCompatible(a, b) && (a.Key.Schedule == b.Key.Schedule || IsSameProgram(a.Command, b.Command))
	}
	m.matchTokens(pass)

	// A new schedule, together with arguments that were only added or only deleted.
	pass.tokens = func(l *Line) []string { return prefixWords(programName(l.Command), l.Command) }
	pass.accept = func(a, b *Line) bool {
		edit := compareWords(a.Command, b.Command)
		return isCompatible(a, b) && min(edit.deleted, edit.inserted) == 0
	}
	m.matchTokens(pass)

	m.matchPositions(includeLine, includePrevious, false)
	m.matchPositions(includeLine, includePrevious, true)
}

// IsSameProgram reports whether two commands run the same program.
func IsSameProgram(a, b string) bool { return programName(a) == programName(b) }

// isCompatible reports whether neither the markers nor the descriptions of two lines differ.
func isCompatible(a, b *Line) bool {
	return !isConflict(a.Key.Marker, b.Key.Marker) && !isConflict(a.Key.Description, b.Key.Description)
}

func isConflict(a, b string) bool { return a != "" && b != "" && a != b }

func splitWords(command string) []string {
	code, _ := cutTrailingComment(command)
	return strings.Fields(code)
}

// prefixWords returns prefix, and each distinct word of command after prefix.
func prefixWords(prefix, command string) []string {
	words := append(splitWords(command), "")
	slices.Sort(words)
	words = slices.Compact(words)
	for i, word := range words {
		words[i] = prefix + " " + word
	}
	return words
}

// wordEdit counts the words that two commands share at their ends, and those in between.
type wordEdit struct{ common, deleted, inserted int }

func compareWords(before, after string) wordEdit {
	a, b := splitWords(before), splitWords(after)
	total := len(a)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return wordEdit{common: total - len(a), deleted: len(a), inserted: len(b)}
}

// tokenPass pairs lines by the tokens that occur in exactly one line of each version.
type tokenPass struct {
	includeLine     lineFilter
	includePrevious previousFilter
	// countMatched makes a token ambiguous if a line that is already matched has it too.
	countMatched bool
	tokens       func(*Line) []string
	accept       func(previous, line *Line) bool
}

// ambiguous replaces an index if several lines match equally well.
const ambiguous = -2

// bestMatch is the index that shares the most tokens with a line.
type bestMatch struct{ index, tokenCount int }

func (b *bestMatch) consider(index, tokenCount int) {
	switch {
	case tokenCount > b.tokenCount:
		*b = bestMatch{index, tokenCount}
	case tokenCount == b.tokenCount:
		b.index = ambiguous
	}
}

func (m *matcher) matchTokens(pass tokenPass) {
	if !m.hasUnmatched(pass.includeLine, pass.includePrevious) {
		return
	}
	// owners has the line and the previous line that contain each token.
	type owner struct{ line, previous int }
	owners := map[string]*owner{}
	for i := range m.lines {
		if m.matches[i] == NoMatch && pass.includeLine(&m.lines[i]) {
			for _, token := range pass.tokens(&m.lines[i]) {
				owners[token] = &owner{NoMatch, NoMatch}
			}
		}
	}
	record := func(line *Line, index int, field func(*owner) *int) {
		for _, token := range pass.tokens(line) {
			switch o := owners[token]; {
			case o == nil:
			case *field(o) == NoMatch:
				*field(o) = index
			default:
				*field(o) = ambiguous
			}
		}
	}
	for i := range m.lines {
		if pass.includeLine(&m.lines[i]) && (pass.countMatched || m.matches[i] == NoMatch) {
			record(&m.lines[i], i, func(o *owner) *int { return &o.line })
		}
	}
	for i := range m.previous {
		if pass.includePrevious(&m.previous[i]) && (pass.countMatched || !m.matched[i]) {
			record(&m.previous[i].Line, i, func(o *owner) *int { return &o.previous })
		}
	}

	tokenCounts := map[owner]int{}
	for _, o := range owners {
		if o.line >= 0 && o.previous >= 0 && !m.matched[o.previous] {
			tokenCounts[*o]++
		}
	}
	bestPrevious, bestLine := make([]bestMatch, len(m.lines)), make([]bestMatch, len(m.previous))
	for o, count := range tokenCounts {
		bestPrevious[o.line].consider(o.previous, count)
		bestLine[o.previous].consider(o.line, count)
	}
	for o := range tokenCounts {
		mutual := bestPrevious[o.line].index == o.previous && bestLine[o.previous].index == o.line
		if mutual && pass.accept(&m.previous[o.previous].Line, &m.lines[o.line]) {
			m.pair(o.line, o.previous)
		}
	}
}

func (m *matcher) hasUnmatched(includeLine lineFilter, includePrevious previousFilter) bool {
	hasLine, hasPrevious := false, false
	for i := range m.lines {
		hasLine = hasLine || m.matches[i] == NoMatch && includeLine(&m.lines[i])
	}
	for i := range m.previous {
		hasPrevious = hasPrevious || !m.matched[i] && includePrevious(&m.previous[i])
	}
	return hasLine && hasPrevious
}

// matchPositions pairs lines that have the same schedule and the same nearest
// matched line before them, or after them if backward is set.
func (m *matcher) matchPositions(includeLine lineFilter, includePrevious previousFilter, backward bool) {
	type position struct {
		anchor   int
		schedule string
	}
	previousAt, linesAt := map[position][]int{}, map[position][]int{}
	hasOrder := !slices.ContainsFunc(m.previous, func(p Previous) bool { return p.Presence == Unordered })
	anchor := NoMatch
	for _, i := range listIndexes(len(m.previous), backward) {
		switch p := &m.previous[i]; {
		case m.matched[i] && hasOrder && p.Presence == Listed:
			anchor = i
		case !m.matched[i] && includePrevious(p):
			at := position{anchor, p.Key.Schedule}
			previousAt[at] = append(previousAt[at], i)
		}
	}
	anchor = NoMatch
	for _, i := range listIndexes(len(m.lines), backward) {
		switch match := m.matches[i]; {
		case match != NoMatch && hasOrder && m.previous[match].Presence == Listed:
			anchor = match
		case match == NoMatch && includeLine(&m.lines[i]):
			at := position{anchor, m.lines[i].Key.Schedule}
			linesAt[at] = append(linesAt[at], i)
		}
	}
	for at, lines := range linesAt {
		previous := previousAt[at]
		if len(previous) != len(lines) || len(lines) > 1 && !hasOrder {
			continue
		}
		for i, line := range lines {
			if isEditInPlace(&m.previous[previous[i]].Line, &m.lines[line], len(lines) == 1) {
				m.pair(line, previous[i])
			}
		}
	}
}

func listIndexes(count int, backward bool) []int {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	if backward {
		slices.Reverse(indexes)
	}
	return indexes
}

// isEditInPlace reports whether after, which has the position and schedule of before, is an edit of it and not a
// replacement. isOnlyCandidate is set if no other line has that position and schedule.
func isEditInPlace(before, after *Line, isOnlyCandidate bool) bool {
	edit := compareWords(before.Command, after.Command)
	switch {
	case isConflict(before.Key.Marker, after.Key.Marker):
		return false
	case IsSameProgram(before.Command, after.Command):
		return true
	case edit.common > 0:
		return isCompatible(before, after) && min(edit.deleted, edit.inserted) <= 1
	}
	// Each command is a program without arguments.
	return isOnlyCandidate && isCompatible(before, after) && before.Commented == after.Commented &&
		edit.deleted == 1 && edit.inserted == 1
}
