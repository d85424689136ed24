package tui

import (
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/kballard/go-shellquote"

	"github.com/sched/sched/internal/job"
)

// maskRune is one character of a mask in a field. It is displayed as "*", but is a Unicode noncharacter, so that a
// partly deleted mask differs from a typed "*".
const maskRune = "\uFDD0"

var fieldMask = strings.Repeat(maskRune, len(job.Mask))

func displayMasks(text string) string { return strings.ReplaceAll(text, maskRune, "*") }

// formatField returns the initial text of the field for option, with secrets masked.
func formatField(option *job.Option[job.Spec], spec *job.Spec) string {
	if !option.Secret() {
		return option.Text(spec)
	}
	values := slices.Clone(option.Values(spec))
	for i, value := range values {
		visible := strings.TrimSuffix(option.MaskValue(value), job.Mask)
		if option.Kind == job.KindVariables {
			visible = shellescape.Quote(visible)
		}
		values[i] = visible + fieldMask
	}
	return strings.Join(values, " ")
}

// parseSecret parses the changed field of a single-valued secret option.
func (d *draft) parseSecret(f *field, value string) ([]job.Assignment, error) {
	switch {
	case f.initialText != "" && displayMasks(value) == displayMasks(f.initialText):
		return nil, nil
	case strings.Contains(value, maskRune):
		return nil, job.Invalidf("%s hides the value of %s; leave it unchanged, or clear the field with Ctrl+U and type all of it",
			job.Mask, f.name)
	}
	return []job.Assignment{f.option.Assign(value)}, nil
}

// parseVariables parses NAME=value words. A variable that is still masked keeps its value.
func (d *draft) parseVariables(f *field) ([]job.Assignment, error) {
	words, err := shellquote.Split(f.input.value())
	if err != nil {
		return nil, job.Invalidf("%v; write A=1 B='two words'", err)
	}
	assignments := []job.Assignment{f.option.Assign("")}
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		switch old, known := d.base.Env[name]; {
		case known && displayMasks(value) == job.Mask:
			word = name + "=" + old
		case known && strings.Contains(word, maskRune):
			return nil, job.Invalidf("%s hides the value of %s; leave it unchanged, or replace all of it", job.Mask, name)
		case strings.Contains(word, maskRune):
			return nil, job.Invalidf("%s hides the value of a variable whose name was edited; restore the name, or type the value", job.Mask)
		}
		assignments = append(assignments, f.option.Assign(word))
	}
	return assignments, nil
}
