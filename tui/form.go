package tui

import (
	"cmp"
	"slices"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

// formHost is the part of the model that a form can use.
type formHost interface {
	host
	saveForm(*form) tea.Cmd
	cancelForm(*form)
}

// form adds or edits a job. It has a field for every option.
type form struct {
	formHost
	*draft
	focusIndex, scrollOffset int
	// anchor is the State.Anchor of the job being edited.
	anchor job.Instant
	// mergeBase is the job as it was opened, with the stored value of each conflict that has been reported.
	mergeBase job.Spec
	// submittedField is the invalid field on which Enter was last pressed. It shows its error even when empty.
	submittedField *field
}

func (f *form) revalidate() {
	f.validate(job.Context{Now: f.state().Now(), Dir: f.state().DefaultSpec.Dir})
}

func (f *form) snapshotRequest() service.SnapshotRequest { return service.SnapshotRequest{} }

func (f *form) applySnapshot(service.SnapshotRequest, *service.Snapshot) tea.Cmd { return nil }

func (f *form) selection() (string, *job.Run) { return "", nil }

func (f *form) keyHints() []key.Binding {
	k := f.state().keys
	hints := []key.Binding{k.submit, k.cancel, k.nextField}
	if f.firstInvalidIndex() >= 0 {
		hints[0] = withHelp(k.submit, "next")
	}
	if len(f.choices(f.fields[f.focusIndex])) > 0 {
		hints = append(hints, k.choose)
	}
	if f.interpretations != nil {
		hints = append(hints, k.interpretation)
	}
	return hints
}

func (f *form) handleKey(msg tea.KeyPressMsg) (bool, tea.Cmd) {
	focused := f.fields[f.focusIndex]
	switch k := f.state().keys; {
	case key.Matches(msg, k.cancel):
		f.cancelForm(f)
	case key.Matches(msg, k.submit, k.save):
		return true, f.submit()
	case key.Matches(msg, k.nextField):
		f.focusIndex = (f.focusIndex + 1) % len(f.fields)
	case key.Matches(msg, k.previousField):
		f.focusIndex = (f.focusIndex + len(f.fields) - 1) % len(f.fields)
	case msg.Code == tea.KeyPgDown, msg.Code == tea.KeyPgUp:
		f.focusIndex = clamp(f.focusIndex+10-20*boolToInt(msg.Code == tea.KeyPgUp), 0, len(f.fields)-1)
	case key.Matches(msg, k.interpretation) && f.interpretations != nil:
		dialects := []string{f.interpretations[0].Dialect().String(), f.interpretations[1].Dialect().String()}
		f.cycleChoice(f.findField(job.DialectOption.Name), dialects, 1)
	case key.Matches(msg, k.choose) && len(f.choices(focused)) > 0:
		f.cycleChoice(focused, f.choices(focused), 1-2*boolToInt(key.Matches(msg, k.left)))
	default:
		f.editField(msg)
	}
	return true, nil
}

func (f *form) editField(msg tea.Msg) {
	if f.fields[f.focusIndex].input.edit(msg) {
		f.revalidate()
	}
}

// cycleChoice moves the value of field by delta positions in choices, with wraparound.
func (f *form) cycleChoice(field *field, choices []string, delta int) {
	index := slices.Index(choices, cmp.Or(field.input.value(), f.defaultText(field)))
	if index < 0 && delta < 0 {
		index = 0
	}
	field.input = newInput(choices[(index+delta+len(choices))%len(choices)])
	f.revalidate()
}

// submit saves the job, or focuses the first invalid field.
func (f *form) submit() tea.Cmd {
	f.revalidate()
	if index := f.firstInvalidIndex(); index >= 0 {
		if index == f.focusIndex {
			f.submittedField = f.fields[index]
		}
		f.focusIndex = index
		return nil
	}
	return f.saveForm(f)
}

// showInputError attaches err to its field and focuses the first invalid field.
func (f *form) showInputError(err error) {
	f.setFieldError(f.fields[0], err)
	f.focusIndex = f.firstInvalidIndex()
	f.submittedField = f.fields[f.focusIndex]
}
