package tui

import (
	"image/color"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/sched/sched/internal/job"
)

// style is one color combined with any attribute bits.
type style uint16

// Colors.
const (
	plain style = iota
	muted
	border
	// focus is the border color of the focused panel.
	focus
	accent
	success
	danger
	warn
	firstJobColor
	jobColorCount = 6
	colorMask     = 1<<4 - 1
)

// Attributes.
const (
	bold style = 1 << (iota + 4)
	// tinted sets the background to a faint blend of the text color.
	tinted
	// inverse swaps foreground and background.
	inverse
	selected
)

// jobColor returns the color of a job. Consecutive IDs get different colors, and none is the danger color.
func jobColor(id job.ID) style { return firstJobColor + style(id%jobColorCount) }

// theme maps styles to escape sequences.
type theme struct {
	colors [firstJobColor + jobColorCount]color.Color
	// background is nil until the terminal reports it.
	background color.Color
	sequences  map[style]string
}

// newTerminalTheme uses only the terminal's ANSI palette, which is readable on any background.
func newTerminalTheme() *theme {
	return &theme{sequences: map[style]string{}, colors: [...]color.Color{
		nil, nil, nil, ansi.Cyan, ansi.Cyan, ansi.Green, ansi.Red, ansi.Yellow,
		ansi.Cyan, ansi.Magenta, ansi.Green, ansi.BrightBlue, ansi.Yellow, ansi.BrightMagenta,
	}}
}

// newBackgroundTheme returns the theme for a known background.
func newBackgroundTheme(background color.Color, dark bool) *theme {
	pickColor := func(onLight, onDark string) color.Color {
		return lipgloss.LightDark(dark)(lipgloss.Color(onLight), lipgloss.Color(onDark))
	}
	grey, blue := pickColor("#646b7a", "#8b93a7"), pickColor("#0b62d6", "#6cb6ff")
	return &theme{background: background, sequences: map[style]string{}, colors: [...]color.Color{
		nil, grey, blendColors(background, grey, 40), blendColors(background, blue, 60),
		blue, pickColor("#1a7f37", "#6fd08c"), pickColor("#cf222e", "#ff7b86"), pickColor("#9a6700", "#f0c060"),
		blue, pickColor("#8040d0", "#c9a0ff"), pickColor("#087a78", "#56d4c8"),
		pickColor("#a85400", "#ffb070"), pickColor("#4d7500", "#b0d870"), pickColor("#a8308c", "#f0a0e0"),
	}}
}

// blendColors returns base mixed with the given percent of overlay.
func blendColors(base, overlay color.Color, percent int) color.Color {
	from, to := color.RGBAModel.Convert(base).(color.RGBA), color.RGBAModel.Convert(overlay).(color.RGBA)
	interpolate := func(a, b uint8) uint8 { return uint8(int(a) + (int(b)-int(a))*percent/100) }
	return color.RGBA{interpolate(from.R, to.R), interpolate(from.G, to.G), interpolate(from.B, to.B), 0xff}
}

// sequence returns the escape sequence that resets all attributes and applies s.
func (t *theme) sequence(s style) string {
	if _, known := t.sequences[s]; !known {
		t.sequences[s] = t.attributes(s).String()
	}
	return t.sequences[s]
}

func (t *theme) attributes(s style) ansi.Style {
	out, foreground := ansi.Style{}.Reset(), t.colors[s&colorMask]
	if s&bold != 0 {
		out = out.Bold()
	}
	switch {
	case s&selected != 0 && t.background == nil:
		return out.Reverse(s&inverse == 0)
	case s&inverse != 0:
		out = out.Reverse(true)
	case s&tinted != 0 && t.background != nil && foreground != nil:
		out = out.BackgroundColor(blendColors(t.background, foreground, 20))
	case s&selected != 0:
		out = out.BackgroundColor(blendColors(t.background, t.colors[accent], 16))
	}
	switch {
	case foreground != nil:
		return out.ForegroundColor(foreground)
	case s&colorMask != plain:
		return out.Faint()
	}
	return out
}
