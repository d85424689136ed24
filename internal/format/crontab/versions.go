package crontab

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// MergeVersions applies to base the line changes of two versions that are based on it.
// ok is false if they change the same line differently.
func MergeVersions(base, first, second string) (merged string, ok bool) {
	base = ensureFinalNewline(base)
	edits, ok := udiff.Merge(udiff.Lines(base, ensureFinalNewline(first)), udiff.Lines(base, ensureFinalNewline(second)))
	if !ok {
		return "", false
	}
	merged, err := udiff.Apply(base, edits)
	return merged, err == nil
}

// ensureFinalNewline keeps an appended line from being joined to the one before it.
func ensureFinalNewline(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
