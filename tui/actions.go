package tui

import (
	"context"
	"errors"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/why"
)

// actionTimeout limits how long an action blocks keyboard input.
const actionTimeout = 30 * time.Second

// runAction runs work in a command and passes its result to onDone. Input is buffered until then.
func (m *model) runAction[T any](work func(context.Context) (T, error), onDone func(T, error) tea.Cmd) tea.Cmd {
	m.actionCount, m.actionStartedAt = m.actionCount+1, m.now
	return func() tea.Msg {
		ctx, cancel := context.WithTimeout(m.ctx, actionTimeout)
		defer cancel()
		result, err := work(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("no response within 30s; check whether the action took effect")
		}
		return updateMsg(func() tea.Cmd {
			m.actionCount--
			m.markStale()
			m.invalidate()
			return onDone(result, err)
		})
	}
}

// runActionOrShowError is runAction that shows an error in a dialog and calls onDone only on success.
func (m *model) runActionOrShowError[T any](work func(context.Context) (T, error), onDone func(T) tea.Cmd) tea.Cmd {
	return m.runAction(work, func(result T, err error) tea.Cmd {
		if err != nil {
			m.showError(err)
			return nil
		}
		return onDone(result)
	})
}

// bindCall returns a function that calls op with request.
func (m *model) bindCall[Request, Response any](op service.Op[Request, Response], request Request) func(context.Context) (Response, error) {
	return func(ctx context.Context) (Response, error) { return op.Call(ctx, m.Conn, request) }
}

// runInBackground runs work without blocking input, and shows its result or error as a toast.
func (m *model) runInBackground(work func(context.Context) (span, error)) tea.Cmd {
	return func() tea.Msg {
		outcome, err := work(m.ctx)
		return updateMsg(func() tea.Cmd {
			if err != nil {
				outcome = danger.span("✗ " + err.Error())
			}
			if outcome.text != "" {
				m.showToast(outcome)
			}
			m.markStale()
			return nil
		})
	}
}

// showError shows err in a dialog. It discards buffered input, which assumed success.
func (m *model) showError(err error) {
	m.bufferedInput = nil
	m.dialog = &dialog{title: danger.span("✗ Action failed"), paragraphs: []span{plain.span(err.Error())}}
}

func (m *model) startRunner() tea.Cmd {
	if m.snapshot != nil && m.snapshot.Runner != nil {
		m.showToast(muted.span("The runner is already running."))
		return nil
	}
	m.showToast(accent.span("Starting the runner…"))
	return m.runInBackground(func(ctx context.Context) (span, error) { return success.span("✓ Started the runner"), m.Start(ctx) })
}

// autostartRunner calls Config.Autostart if no runner is running.
func (m *model) autostartRunner() tea.Cmd {
	if !m.isRunnerDown() {
		return nil
	}
	return m.runInBackground(func(ctx context.Context) (span, error) { return span{}, m.Autostart(ctx) })
}

func (m *model) triggerJob(name string) tea.Cmd {
	return m.runActionOrShowError(m.bindCall(service.Trigger, name), func(rows []*job.Run) tea.Cmd {
		if len(rows) > 0 && rows[0].Status == job.Skipped {
			m.showToast(warn.spanf("» Skipped %s: %s", name, rows[0].Reason))
			return nil
		}
		if index := slices.IndexFunc(rows, func(row *job.Run) bool { return !row.Status.Live() }); index >= 0 {
			m.showToast(danger.spanf("✗ Not started, %s: %s", name, rows[index].Describe(m.now)))
			return nil
		}
		m.showToast(success.span("✓ Triggered "+name), muted.span("; l shows its output"))
		return m.autostartRunner()
	})
}

func (m *model) togglePause(name string) tea.Cmd {
	toggle := func(ctx context.Context) ([]service.PauseResult, error) {
		j, err := service.Get.Call(ctx, m.Conn, name)
		if err != nil {
			return nil, err
		}
		selection := service.Selection{Names: []string{name}}
		if j.Phase(job.InstantOf(m.Now())) == job.Paused {
			return service.Resume.Call(ctx, m.Conn, service.ResumeRequest{Selection: selection})
		}
		return service.Pause.Call(ctx, m.Conn, service.PauseRequest{Selection: selection})
	}
	return m.runActionOrShowError(toggle, func(results []service.PauseResult) tea.Cmd {
		if len(results) > 0 && results[0].State == job.Paused {
			m.showToast(success.span("✓ Paused "+name), muted.span("; s resumes it"))
			return nil
		}
		m.showToast(success.span("✓ Resumed " + name))
		return m.autostartRunner()
	})
}

func (m *model) killJob(name string) tea.Cmd {
	m.showToast(accent.spanf("Killing %s…", name))
	return m.runInBackground(func(ctx context.Context) (span, error) {
		runs, err := service.Kill.Call(ctx, m.Conn, name)
		for _, run := range runs {
			if run.Status.Live() {
				return warn.spanf("Run %d of %s has not ended yet", run.ID, name), err
			}
		}
		if len(runs) == 0 {
			return muted.spanf("%s has no run to kill.", name), err
		}
		return success.spanf("✓ Killed %s of %s", text.Plural(len(runs), "run"), name), err
	})
}

func (m *model) removeJob(name string) tea.Cmd {
	return m.runActionOrShowError(m.bindCall(service.Remove, service.RemoveRequest{Names: []string{name}}), func([]*job.Job) tea.Cmd {
		m.deletedJobs = append(m.deletedJobs, name)
		m.showToast(success.span("✓ Deleted "+name), muted.span("; u restores it"))
		return nil
	})
}

func (m *model) undoRemove() tea.Cmd {
	if len(m.deletedJobs) == 0 {
		m.showToast(muted.span("Nothing was deleted here. 'sched restore JOB' restores any job."))
		return nil
	}
	name := m.deletedJobs[len(m.deletedJobs)-1]
	m.deletedJobs = m.deletedJobs[:len(m.deletedJobs)-1]
	return m.runActionOrShowError(m.bindCall(service.Restore, name), func(service.SaveResult) tea.Cmd {
		m.showToast(success.span("✓ Restored " + name))
		m.selectJob(name)
		return m.autostartRunner()
	})
}

func (m *model) selectJob(name string) { m.tabs[overviewTab].(*overview).selectJob(name) }

// explainRun shows the output of "sched why" for run, or for the job's latest fire if run is nil.
func (m *model) explainRun(name string, run *job.Run) tea.Cmd {
	request := service.WhyRequest{Name: name}
	if run != nil {
		request.Time = run.Due.In(m.zone).Format(time.RFC3339Nano)
	}
	return m.runActionOrShowError(m.bindCall(service.Why, request), func(response why.Answer) tea.Cmd {
		m.dialog = &dialog{title: accent.span("Why: " + name), paragraphs: []span{plain.span(response.Text)}}
		return nil
	})
}
