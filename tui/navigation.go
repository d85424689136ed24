package tui

import (
	"context"
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/jobcheck"
)

func (m *model) openRun(run *job.Run) tea.Cmd {
	if l, ok := m.currentScreen().(*logs); ok && l.run == run {
		return nil
	}
	l := &logs{host: m, jobName: run.Job, jobID: run.JobID}
	m.pushScreen(l)
	return l.showRun(run)
}

// openLatestRun opens the job's live manual run if it has one, and otherwise its latest started run.
func (m *model) openLatestRun(name string) tea.Cmd {
	if _, ok := m.currentScreen().(*logs); ok {
		return nil
	}
	pickRun := m.bindCall(service.PickRun, service.PickRequest{Name: name})
	return m.runActionOrShowError(pickRun, func(picked service.PickResult) tea.Cmd {
		for _, run := range picked.Job.Live {
			if run.Cause == job.CauseManual && run.Attempt == 1 {
				picked.Run = run
			}
		}
		if picked.Run != nil {
			return m.openRun(picked.Run)
		}
		m.pushScreen(&logs{host: m, jobName: name, jobID: picked.Job.ID})
		return nil
	})
}

func (m *model) openHistory(name string) tea.Cmd {
	return m.runActionOrShowError(m.bindCall(service.Get, name), func(j *job.Job) tea.Cmd {
		m.pushScreen(newHistory(m, j))
		return nil
	})
}

// openForm opens the form for the named job, or for a new job if name is "".
func (m *model) openForm(name string) tea.Cmd {
	load := func(ctx context.Context) (*form, error) {
		catalog, err := service.Catalog.Call(ctx, m.Conn, service.None{})
		if err != nil || name == "" {
			return &form{formHost: m, draft: newDraft(nil, m.DefaultSpec, catalog)}, err
		}
		existing, err := service.Get.Call(ctx, m.Conn, name)
		if err != nil {
			return nil, err
		}
		d := newDraft(existing, m.DefaultSpec, catalog)
		return &form{formHost: m, draft: d, anchor: existing.State.Anchor, mergeBase: existing.Spec}, nil
	}
	return m.runActionOrShowError(load, func(f *form) tea.Cmd {
		f.revalidate()
		m.pushScreen(f)
		return nil
	})
}

// cancelForm closes f, and keeps it for reopening if it has changes.
func (m *model) cancelForm(f *form) {
	m.popScreen()
	if slices.ContainsFunc(f.fields, (*field).isChanged) {
		m.cancelledForm = f
		m.showToast(plain.span("Not saved"), muted.span("; N opens the form again as you left it"))
	}
}

// saveForm stores the job of f, and closes f on success.
func (m *model) saveForm(f *form) tea.Cmd {
	spec, mergeBase := f.spec.Clone(), f.mergeBase.Clone()
	save := m.bindCall(service.Add, spec)
	if f.editing {
		save = func(ctx context.Context) (service.SaveResult, error) {
			return service.SaveEdit(ctx, m.Conn, service.EditRequest{Name: spec.Name, Was: &mergeBase, Spec: &spec})
		}
	}
	return m.runAction(save, func(result service.SaveResult, err error) tea.Cmd {
		f.mergeBase = mergeBase
		return m.handleSaveResult(f, result, err)
	})
}

func (m *model) handleSaveResult(f *form, result service.SaveResult, err error) tea.Cmd {
	if _, isInputError := errors.AsType[*job.InputError](err); isInputError {
		f.showInputError(err)
		m.bufferedInput = nil
		return nil
	}
	if err != nil {
		m.showError(err)
		return nil
	}
	m.popScreen()
	if m.cancelledForm == f {
		m.cancelledForm = nil
	}
	name := result.Job.Spec.Name
	var changed []string
	for _, change := range result.Changes {
		changed = append(changed, change.Option)
	}
	switch {
	case !f.editing:
		m.showToast(success.span("✓ Added "+name), muted.span(": "+result.Job.Spec.Describe()))
		m.showTab(overviewTab)
		m.selectJob(name)
	case len(changed) == 0:
		m.showToast(muted.span("Nothing changed."))
		return nil
	default:
		m.showToast(success.span("✓ Saved "+name), muted.span(": "+strings.Join(changed, ", ")))
	}
	// The form's preview already showed the lint warnings.
	previewed := jobcheck.Lint(&result.Job.Spec)
	warnings := slices.DeleteFunc(result.Warnings, func(warning string) bool { return slices.Contains(previewed, warning) })
	if len(warnings) > 0 {
		m.dialog = &dialog{title: warn.spanf("Saved %s, but", name)}
		for _, warning := range warnings {
			m.dialog.paragraphs = append(m.dialog.paragraphs, plain.span(warning))
		}
	}
	return m.autostartRunner()
}
