package job

import (
	"slices"
	"strings"
)

// Difference is one option's change, as it is displayed.
type Difference struct {
	Option string `json:"option"`
	From   string `json:"from"`
	To     string `json:"to"`
}

// ListDiffering returns the options whose values differ between a and b.
func (o *Options[T]) ListDiffering(a, b *T) []*Option[T] {
	var differing []*Option[T]
	for _, option := range o.All {
		if option.differs(a, b) {
			differing = append(differing, option)
		}
	}
	return differing
}

func (o *Option[T]) differs(a, b *T) bool {
	return !slices.Equal(o.get(a), o.get(b)) || o.variant != nil && o.variant(a) != o.variant(b)
}

// Diff describes the change from a to b, with secret values masked.
func (o *Options[T]) Diff(a, b *T) []Difference { return o.DiffRevealing(a, b, false) }

// DiffRevealing is Diff, with secret values in clear text if reveal is true.
func (o *Options[T]) DiffRevealing(a, b *T, reveal bool) []Difference {
	var diff []Difference
	for _, option := range o.ListDiffering(a, b) {
		diff = append(diff, option.describeChange(a, b, reveal))
	}
	return diff
}

func (o *Option[T]) describeChange(a, b *T, reveal bool) Difference {
	from, to := o.get(a), o.get(b)
	if slices.Equal(from, to) {
		text := o.Text(a)
		return Difference{o.Name, text + " (" + o.variant(a) + ")", text + " (" + o.variant(b) + ")"}
	}
	if o.Kind == KindList || o.Kind == KindVariables {
		from, to = subtractValues(from, to), subtractValues(to, from)
	}
	format := func(values []string) string {
		shown := make([]string, len(values))
		for i, value := range values {
			if !reveal {
				value = o.MaskValue(value)
			}
			shown[i] = value
		}
		return strings.Join(shown, ", ")
	}
	return Difference{o.Name, format(from), format(to)}
}

func subtractValues(values, others []string) []string {
	drop := make(map[string]bool, len(others))
	for _, other := range others {
		drop[other] = true
	}
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return drop[value] })
}
