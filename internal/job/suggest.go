package job

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// NewNotFoundError returns the error for a name that is not in known. The message suggests the closest match, or
// else ends with hint.
func NewNotFoundError(kind, name string, known []string, hint string) error {
	if closest := ClosestMatch(name, known); closest != "" {
		hint = fmt.Sprintf("did you mean %q?", closest)
	}
	return &InputError{NotFound: true, Message: fmt.Sprintf("no %s named %q; %s", kind, name, hint)}
}

// maxEditDistance is the maximum edit distance between the input and a suggestion.
const maxEditDistance = 4

// ClosestMatch returns the element of known that is closest to name by edit distance or that contains name, or "".
func ClosestMatch(name string, known []string) string {
	name = strings.ToLower(name)
	length := utf8.RuneCountInString(name)
	best, bestDistance := "", maxEditDistance+1
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		other := utf8.RuneCountInString(lower)
		// About one character in three may be wrong, but never all of them.
		limit := min((max(length, other)+1)/3, min(length, other)-1, maxEditDistance)
		n := maxEditDistance + 1
		if max(length-other, other-length) <= limit {
			n = editDistance(name, lower)
		}
		if n > limit {
			if len(name) < 3 || !strings.Contains(lower, name) {
				continue
			}
			n = maxEditDistance
		}
		if n < bestDistance {
			best, bestDistance = candidate, n
		}
	}
	return best
}

// editDistance returns the Levenshtein distance of a and b, with a transposition counted as one edit.
func editDistance(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b)))) {
		return 1
	}
	return distance
}
