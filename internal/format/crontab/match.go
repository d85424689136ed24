package crontab

import "slices"

// NoMatch is the result of Match for a line that is new.
const NoMatch = -1

// Line is a line of the new version of a crontab.
type Line struct {
	Key       Key
	Command   string
	Commented bool
	// Placeholder is the job name in a placeholder line, or "".
	Placeholder string
}

// Previous is a line of an earlier version.
type Previous struct {
	Line
	// Job is empty for a commented-out line that never had a job.
	Job string
	// Original is the key that is stored with the job. It differs from Key after "sched edit" has changed the line.
	Original Key
	Presence Presence
}

// Presence is the origin of a Previous, which restricts how it can be matched.
type Presence uint8

const (
	// Listed is a line of the last version. These come first, in their order.
	Listed Presence = iota
	// Unordered is a job that storage format 1 stored without its position.
	Unordered
	// Orphaned is a job whose line was deleted earlier and that was not pruned. Its command or marker must match.
	Orphaned
	// Removed is a removed job. Its command and schedule must match.
	Removed
)

// Match returns, for each of lines, the index of its earlier version in previous, or NoMatch. Each pass uses a
// weaker key than the one before and considers only unmatched lines, so an unchanged line never loses its job to
// an edited one. The passes use hash tables and run in linear time.
func Match(previous []Previous, lines []Line) []int {
	m := newMatcher(previous, lines)
	m.matchPlaceholders()
	m.matchCommonEnds()
	unchangedKeys := []keyFunc{exactKey, withMarker(textScheduleKey), withMarker(commandScheduleKey), textScheduleKey, commandScheduleKey}
	for _, key := range unchangedKeys {
		m.matchEqual(isActive, isActiveJob, key)
		m.matchEqual(isCommented, isCommentedLine, key)
	}
	for _, key := range unchangedKeys {
		m.matchEqual(isActive, isCurrentJob, key)
	}
	m.matchOriginals()
	m.matchMarkers(isActive)
	m.matchMarkers(isCommented)
	// When a line is commented out and a rescheduled copy is added, the copy keeps the job.
	for _, key := range []keyFunc{textKey, commandKey} {
		m.matchEqual(isActive, isActiveJob, key)
	}
	for _, key := range unchangedKeys {
		m.matchEqual(isCommented, isCurrentJob, key)
	}
	m.matchEqual(isAnyLine, isCurrentJob, commandKey)
	m.matchEdits(isActive, isActiveJob)
	m.matchEdits(isAnyLine, isCurrentJob)
	for _, key := range []keyFunc{exactKey, textScheduleKey} {
		m.matchEqual(isActive, hasJob, key)
	}
	m.matchEqual(isCommented, hasJob, textScheduleKey)
	return m.matches
}

// MatchStrictly is Match for lines that may belong to another crontab than previous does.
// A line must keep two of its command, schedule and marker.
func MatchStrictly(previous []Previous, lines []Line) []int {
	m := newMatcher(previous, lines)
	for _, key := range []keyFunc{exactKey, withMarker(textScheduleKey), textScheduleKey, withMarker(textKey), withMarker(scheduleKey)} {
		m.matchEqual(isActive, isCurrentJob, key)
	}
	m.matchEqual(isCommented, isCurrentJob, textScheduleKey)
	return m.matches
}

type matcher struct {
	previous []Previous
	lines    []Line
	// matches has an index in previous for each line; matched marks those indexes.
	matches    []int
	matched    []bool
	matchCount int
}

func newMatcher(previous []Previous, lines []Line) *matcher {
	matches := slices.Repeat([]int{NoMatch}, len(lines))
	return &matcher{previous: previous, lines: lines, matches: matches, matched: make([]bool, len(previous))}
}

func (m *matcher) pair(line, previous int) {
	m.matches[line], m.matched[previous] = previous, true
	m.matchCount++
}

func (m *matcher) isDone() bool { return m.matchCount == min(len(m.lines), len(m.previous)) }

type (
	lineFilter     func(*Line) bool
	previousFilter func(*Previous) bool
	// keyFunc returns "" for a line that the pass ignores.
	keyFunc func(*Key) string
)

func isAnyLine(l *Line) bool   { return l.Placeholder == "" }
func isActive(l *Line) bool    { return isAnyLine(l) && !l.Commented }
func isCommented(l *Line) bool { return isAnyLine(l) && l.Commented }

func hasJob(p *Previous) bool          { return p.Job != "" }
func isCurrentJob(p *Previous) bool    { return hasJob(p) && p.Presence != Removed }
func isActiveJob(p *Previous) bool     { return isCurrentJob(p) && !p.Commented }
func isCommentedLine(p *Previous) bool { return p.Commented && p.Presence == Listed }

func textKey(k *Key) string            { return k.Text }
func commandKey(k *Key) string         { return k.Command }
func scheduleKey(k *Key) string        { return k.Schedule }
func textScheduleKey(k *Key) string    { return k.Text + k.Schedule }
func commandScheduleKey(k *Key) string { return k.Command + k.Schedule }
func exactKey(k *Key) string           { return k.Text + k.Schedule + k.Context }

func withMarker(key keyFunc) keyFunc {
	return func(k *Key) string {
		if k.Marker == "" {
			return ""
		}
		return k.Marker + key(k)
	}
}

// matchEqual pairs lines with equal keys, in order.
func (m *matcher) matchEqual(includeLine lineFilter, includePrevious previousFilter, key keyFunc) {
	m.matchKeys(includeLine, key, func(p *Previous) string {
		if !includePrevious(p) {
			return ""
		}
		return key(&p.Key)
	})
}

// matchOriginals pairs lines with the jobs that they made before "sched edit" changed those.
func (m *matcher) matchOriginals() {
	m.matchKeys(isActive, textScheduleKey, func(p *Previous) string {
		if !isCurrentJob(p) {
			return ""
		}
		return textScheduleKey(&p.Original)
	})
}

func (m *matcher) matchKeys(includeLine lineFilter, lineKey keyFunc, previousKey func(*Previous) string) {
	if m.isDone() {
		return
	}
	queues := map[string][]int{}
	for i := range m.previous {
		if m.matched[i] {
			continue
		}
		if key := previousKey(&m.previous[i]); key != "" {
			queues[key] = append(queues[key], i)
		}
	}
	for i := range m.lines {
		if m.matches[i] != NoMatch || !includeLine(&m.lines[i]) {
			continue
		}
		key := lineKey(&m.lines[i].Key)
		if queue := queues[key]; len(queue) > 0 {
			m.pair(i, queue[0])
			queues[key] = queue[1:]
		}
	}
}

func (m *matcher) matchPlaceholders() {
	lineByJob := map[string]int{}
	for i, line := range slices.Backward(m.lines) {
		if line.Placeholder != "" {
			lineByJob[line.Placeholder] = i
		}
	}
	for i := range m.previous {
		if line, found := lineByJob[m.previous[i].Job]; found && isActiveJob(&m.previous[i]) && m.matches[line] == NoMatch {
			m.pair(line, i)
		}
	}
}

// matchCommonEnds pairs the unchanged lines at the start and at the end. Only
// position tells which of several identical lines an edit has changed.
func (m *matcher) matchCommonEnds() {
	listedCount := 0
	for listedCount < len(m.previous) && m.previous[listedCount].Presence <= Unordered {
		listedCount++
	}
	scan := func(line, previous, step int) {
		for 0 <= line && line < len(m.lines) && 0 <= previous && previous < listedCount {
			l, p := &m.lines[line], &m.previous[previous]
			if m.matches[line] != previous {
				equal := l.Key.Text == p.Key.Text && l.Key.Schedule == p.Key.Schedule && l.Key.Marker == p.Key.Marker &&
					l.Commented == p.Commented && l.Key.Context == p.Key.Context
				if !equal || !isAnyLine(l) || m.matches[line] != NoMatch || m.matched[previous] {
					return
				}
				m.pair(line, previous)
			}
			line, previous = line+step, previous+step
		}
	}
	scan(0, 0, 1)
	scan(len(m.lines)-1, listedCount-1, -1)
}
