package tui

import (
	"context"
	"errors"
	"reflect"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/rpc"
	"github.com/sched/sched/internal/service"
)

const (
	// minCooldown is the minimum interval between refreshes caused by commits.
	minCooldown     = 40 * time.Millisecond
	snapshotTimeout = 5 * time.Second
)

var errSnapshotTimeout = errors.New("no response within 5s; is the runner suspended?")

// refreshThrottle allows one fetch at a time, each followed by a cooldown. An urgent fetch, caused by the user,
// skips the cooldown. Fetches caused by commits set stale and are coalesced.
type refreshThrottle struct {
	stale, urgent, inFlight bool
	// cooldownCount is the number of unexpired cooldowns.
	cooldownCount int
}

// begin reports whether a fetch is due, and if so marks it as in flight.
func (t *refreshThrottle) begin() bool {
	if t.inFlight || !t.urgent && (!t.stale || t.cooldownCount > 0) {
		return false
	}
	t.stale, t.urgent, t.inFlight = false, false, true
	return true
}

func (t *refreshThrottle) end(state sharedState, cooldown time.Duration) tea.Cmd {
	t.inFlight = false
	t.cooldownCount++
	return state.after(max(cooldown, minCooldown), noRedrawMsg(func() tea.Cmd {
		t.cooldownCount--
		return nil
	}))
}

// syncState tracks whether the displayed data is current.
type syncState struct {
	throttle    refreshThrottle
	lastRequest service.SnapshotRequest
	fetchErr    error

	// invalidate increments epoch; displayedEpoch is the epoch of the rows on screen. Input is buffered while they
	// differ or an action is running, so that the effect of keys does not depend on typing speed.
	epoch, displayedEpoch int
	actionCount           int
	actionStartedAt       job.Instant
	bufferedInput         []tea.Msg
}

func (s *syncState) invalidate() {
	s.epoch++
	s.throttle.urgent = true
}

func (s *syncState) isCurrent() bool { return s.displayedEpoch == s.epoch && s.actionCount == 0 }

// fetch starts the requests that the throttles allow.
func (m *model) fetch() tea.Cmd {
	if m.rows == 0 {
		return nil
	}
	source := m.currentScreen()
	var agendaCmd tea.Cmd
	if agenda, ok := source.(*agenda); ok {
		agendaCmd = agenda.fetch()
	}
	request, epoch := source.snapshotRequest(), m.epoch
	if !reflect.DeepEqual(request, m.lastRequest) {
		m.throttle.urgent = true
	}
	if !m.throttle.begin() {
		return agendaCmd
	}
	m.lastRequest = request
	return tea.Batch(agendaCmd, func() tea.Msg {
		ctx, cancel := context.WithTimeout(m.ctx, snapshotTimeout)
		defer cancel()
		startedAt := m.Now()
		snap, err := service.TakeSnapshot.Call(ctx, m.Conn, request)
		if err != nil && ctx.Err() != nil {
			err = errSnapshotTimeout
		}
		elapsed := m.Now().Sub(startedAt)
		return updateMsg(func() tea.Cmd {
			cooldown := m.throttle.end(m.state(), min(2*elapsed, time.Second))
			switch {
			case epoch != m.epoch:
				return cooldown
			case errors.Is(err, rpc.ErrInterrupted):
				m.throttle.stale = true
				return cooldown
			}
			m.fetchErr, m.displayedEpoch = err, epoch
			if err != nil {
				return cooldown
			}
			m.snapshot = &snap
			if source == m.tabs[overviewTab] {
				m.initZoom(snap.Runs.Rows)
			}
			return tea.Batch(cooldown, source.applySnapshot(request, &snap))
		})
	})
}

func (m *model) markStale() {
	m.throttle.stale = true
	if agenda, ok := m.tabs[agendaTab].(*agenda); ok {
		agenda.throttle.stale = true
	}
}

// watchCommits waits for a commit after the serial number seen. Commits during the following delay are coalesced.
func (m *model) watchCommits(seen uint64) tea.Cmd {
	return func() tea.Msg {
		serial, err := service.AwaitChange(m.ctx, m.Conn, seen)
		if err != nil {
			return nil
		}
		return noRedrawMsg(func() tea.Cmd {
			m.markStale()
			return m.after(minCooldown/2, noRedrawMsg(func() tea.Cmd { return m.watchCommits(serial) }))
		})
	}
}

// scheduleTick updates the clock at the next whole second. It also refreshes the data, because pauses, idle
// workers and leases expire without a commit.
func (m *model) scheduleTick() tea.Cmd {
	now := m.Now()
	return m.after(now.Truncate(time.Second).Add(time.Second).Sub(now), updateMsg(func() tea.Cmd {
		m.updateClock()
		m.markStale()
		return m.scheduleTick()
	}))
}
