package job

import (
	"net/url"
	"slices"
	"strings"
)

// Effect is a bit set of the behaviours that depend on an option's value.
type Effect uint16

// The effects. An option that affects timing also affects the due times, and
// one that affects the due times also affects the next fire.
const (
	// AffectsTiming means that a change restarts the job's schedule.
	AffectsTiming Effect = 1 << iota
	// AffectsDueTimes means that a change adds, removes or moves due times.
	AffectsDueTimes
	// AffectsNextFire means that a change may move or cancel the next fire.
	AffectsNextFire
	// AffectsStart means that the option decides whether and how a process starts.
	AffectsStart
	// AffectsAlerts means that the option decides where alerts go.
	AffectsAlerts
	// AffectsRetention means that a change may make stored runs prunable.
	AffectsRetention
	// AffectsDispatch means that a pool's option decides when its runs get a worker.
	AffectsDispatch
)

// Has reports whether e contains any of the given effects.
func (e Effect) Has(effects Effect) bool { return e&effects != 0 }

// EffectsOf returns the union of the options' effects.
func EffectsOf[T any](options []*Option[T]) (effects Effect) {
	for _, option := range options {
		effects |= option.Effects
	}
	return effects
}

// OptionNames returns the options' names, in order.
func OptionNames[T any](options []*Option[T]) []string {
	names := make([]string, len(options))
	for i, option := range options {
		names[i] = option.Name
	}
	return names
}

// Display controls when "sched show" lists an option.
type Display uint8

// The display rules.
const (
	// DisplayIfSet lists the option if its value is not the default.
	DisplayIfSet Display = iota
	// DisplayAlways lists the option even with its default value.
	DisplayAlways
	// DisplayInHeader omits the option from the list, because the header shows it.
	DisplayInHeader
)

// Secret reports whether the option's values are masked unless revealed.
func (o *Option[T]) Secret() bool { return o.mask != nil }

// MaskValue returns one of the option's values with its secret part replaced by Mask.
func (o *Option[T]) MaskValue(value string) string {
	if o.mask == nil {
		return value
	}
	return o.mask(value)
}

// MissingPrerequisite describes what t lacks for the option to have an effect, or returns "".
func (o *Option[T]) MissingPrerequisite(t *T) string {
	if o.prerequisite == "" || o.hasPrerequisite(t) {
		return ""
	}
	return o.prerequisite
}

// Implied reports whether t's other options determine this one, so that a file can omit it.
func (o *Option[T]) Implied(t *T) bool { return o.implied != nil && o.implied(t) }

// IsCrontabCompatible reports whether a crontab can express the option's value in t.
func (o *Option[T]) IsCrontabCompatible(t *T) bool {
	return o.crontabSupport != nil && o.crontabSupport(t)
}

// Assign returns the assignment of value to the option.
func (o *Option[T]) Assign(value string) Assignment { return Assignment{o.Name, value} }

// LastValue returns the last value that assignments has for the option.
func (o *Option[T]) LastValue(assignments []Assignment) (value string, found bool) {
	for _, assignment := range slices.Backward(assignments) {
		if assignment.Name == o.Name || assignment.Name == o.Alias && o.Alias != "" {
			return assignment.Value, true
		}
	}
	return "", false
}

// AssignedIn reports whether assignments sets the option.
func (o *Option[T]) AssignedIn(assignments []Assignment) bool {
	_, found := o.LastValue(assignments)
	return found
}

// AnyAssigned reports whether assignments sets an option for which match returns true.
func (o *Options[T]) AnyAssigned(assignments []Assignment, match func(*Option[T]) bool) bool {
	return slices.ContainsFunc(o.All, func(option *Option[T]) bool { return match(option) && option.AssignedIn(assignments) })
}

// Invalidf returns an InputError whose Option is the name of o.
func (o *Option[T]) Invalidf(format string, args ...any) error {
	return newOptionError(o.Name, format, args...)
}

// maskSecrets replaces the secret values in t, which must share no map with another value.
func (o *Options[T]) maskSecrets(t *T) {
	for _, option := range o.All {
		if !option.Secret() {
			continue
		}
		for _, value := range option.get(t) {
			_ = option.set(t, option.mask(value), Context{}) // a secret option accepts any text
		}
	}
}

func (o *Option[T]) affecting(effects Effect) *Option[T] {
	if effects.Has(AffectsTiming) {
		effects |= AffectsDueTimes
	}
	if effects.Has(AffectsDueTimes) {
		effects |= AffectsNextFire
	}
	o.Effects |= effects
	return o
}

func addEffects[T any](effects Effect, options []*Option[T]) []*Option[T] {
	for _, option := range options {
		option.affecting(effects)
	}
	return options
}

func (o *Option[T]) maskedBy(mask func(string) string) *Option[T] {
	o.mask = mask
	return o
}

func (o *Option[T]) requiring(prerequisite string, isMet func(*T) bool) *Option[T] {
	o.prerequisite, o.hasPrerequisite = prerequisite, isMet
	return o
}

func (o *Option[T]) impliedIf(implied func(*T) bool) *Option[T] {
	o.implied = implied
	return o
}

func (o *Option[T]) inCrontab() *Option[T] { return o.inCrontabIf(func(*T) bool { return true }) }

func (o *Option[T]) inCrontabIf(fits func(*T) bool) *Option[T] {
	o.crontabSupport = fits
	return o
}

func (o *Option[T]) displayed(display Display) *Option[T] {
	o.Display = display
	return o
}

func (o *Option[T]) extending(base string) *Option[T] {
	o.Base = base
	return o
}

func (o *Option[T]) verbatim() *Option[T] {
	o.Verbatim = true
	return o
}

func maskText(string) string { return Mask }

func maskVariable(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name + "=" + Mask
}

// MaskURL keeps only the scheme and host of rawURL. Credentials, the path and the query may each hold a token.
func MaskURL(rawURL string) string {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Host == "" {
		return Mask
	}
	return parsed.Scheme + "://" + parsed.Host + "/" + Mask
}
