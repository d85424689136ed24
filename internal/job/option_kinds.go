package job

import (
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// scalarOption declares an option that is stored in one field. A value that formats
// as "" is unset.
func scalarOption[T, V any](name string, kind Kind, arg, help string, field func(*T) *V,
	parse func(string, Context) (V, error), format func(V) string,
) *Option[T] {
	return &Option[T]{
		Name: name, Kind: kind, Arg: arg, Help: help,
		get: func(t *T) []string {
			if text := format(*field(t)); text != "" {
				return []string{text}
			}
			return nil
		},
		set: func(t *T, text string, ctx Context) error {
			value, err := parse(text, ctx)
			if err == nil {
				*field(t) = value
			}
			return err
		},
		reset: func(t, source *T) { *field(t) = *field(source) },
	}
}

func formatText(text string) string { return text }

func textOption[T any](name, arg, help string, field func(*T) *string) *Option[T] {
	return scalarOption(name, KindText, arg, help, field, func(text string, _ Context) (string, error) { return text, nil }, formatText)
}

func nameOption[T any](name, referenceKind, help string, field func(*T) *string) *Option[T] {
	option := textOption(name, strings.ToUpper(referenceKind), help, field)
	option.ReferenceKind = referenceKind
	return option
}

func pathOption[T any](name, arg, help string, field func(*T) *string) *Option[T] {
	return scalarOption(name, KindPath, arg, help, field, func(path string, ctx Context) (string, error) {
		if strings.HasPrefix(path, "~") {
			return "", Invalidf("nothing expands the ~ in %q here; write the absolute path", path)
		}
		if filepath.IsAbs(path) {
			return path, nil
		}
		return filepath.Join(ctx.Dir, path), nil
	}, formatText)
}

func choiceOption[T any, V ~string](name, help string, field func(*T) *V, choices ...V) *Option[T] {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	option := scalarOption(name, KindText, strings.Join(names, "|"), help, field, func(text string, _ Context) (V, error) {
		if choice := V(strings.ToLower(text)); slices.Contains(choices, choice) {
			return choice, nil
		}
		return "", Invalidf("%q is not one of %s", text, strings.Join(names, ", "))
	}, func(choice V) string { return string(choice) })
	option.Choices = names
	return option
}

func boolOption[T any](name, help string, field func(*T) *bool) *Option[T] {
	return scalarOption(name, KindBool, "", help, field, func(text string, _ Context) (bool, error) {
		value, err := strconv.ParseBool(text)
		if err != nil {
			return false, Invalidf("%q is neither true nor false", text)
		}
		return value, nil
	}, strconv.FormatBool)
}

// intOption declares an integer option in [minimum, maximum]. A stored value below minimum means unset.
func intOption[T any](name, help string, minimum, maximum int, field func(*T) *int) *Option[T] {
	return scalarOption(name, KindInt, "N", help, field, func(text string, _ Context) (int, error) {
		value, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || value < minimum || value > maximum {
			return 0, Invalidf("%q is not a whole number from %d to %d", text, minimum, maximum)
		}
		return value, nil
	}, func(value int) string {
		if value < minimum {
			return ""
		}
		return strconv.Itoa(value)
	})
}

func factorOption[T any](name, help string, field func(*T) *float64) *Option[T] {
	return scalarOption(name, KindFloat, "X", help, field, func(text string, _ Context) (float64, error) {
		value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(value) || value < 1 || value > 1000 {
			return 0, Invalidf("%q is not a number from 1 to 1000", text)
		}
		return value, nil
	}, func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) })
}

func durationOption[T any](name, help string, field func(*T) *time.Duration) *Option[T] {
	return scalarOption(name, KindDuration, "D", help, field,
		func(text string, _ Context) (time.Duration, error) { return ParseDuration(text) }, FormatDuration)
}

// optionalDuration declares a duration option for which zero means unset.
func optionalDuration[T any](name, help string, field func(*T) *time.Duration) *Option[T] {
	option := durationOption(name, help, field)
	get := option.get
	option.get = func(t *T) []string {
		if *field(t) == 0 {
			return nil
		}
		return get(t)
	}
	return option
}

func timeOption[T any](name, help string, field func(*T) *Instant) *Option[T] {
	return scalarOption(name, KindTime, "T", help, field,
		func(text string, ctx Context) (Instant, error) { return ParseTime(text, ctx.Now, Future) },
		func(at Instant) string {
			if at == 0 {
				return ""
			}
			return at.Time().Format(time.RFC3339Nano)
		})
}

func sizeOption[T any](name, help string, field func(*T) *Size) *Option[T] {
	return scalarOption(name, KindSize, "SIZE", help, field,
		func(text string, _ Context) (Size, error) { return ParseSize(text) }, Size.String)
}

// listOption declares an option that stores a sorted set. parse expands one value into its members.
func listOption[T any](name, arg, help string, field func(*T) *[]string, parse func(string) ([]string, error)) *Option[T] {
	return &Option[T]{
		Name: name, Kind: KindList, Arg: arg, Help: help,
		get: func(t *T) []string { return *field(t) },
		set: func(t *T, text string, _ Context) error {
			members, err := parse(text)
			for _, member := range members {
				if at, found := slices.BinarySearch(*field(t), member); !found {
					*field(t) = slices.Insert(*field(t), at, member)
				}
			}
			return err
		},
		reset: func(t, source *T) { *field(t) = slices.Clone(*field(source)) },
	}
}

func setSection[T any](name string, options ...*Option[T]) []*Option[T] {
	for _, option := range options {
		option.Section = name
	}
	return options
}
