package cmd

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sched/sched/internal/job"
)

// addJSONFlag adds --json.
func addJSONFlag(cmd *cobra.Command, enabled *bool) {
	cmd.Flags().BoolVar(enabled, "json", false, "print JSON")
}

// addDurationFlag adds a flag that uses job.ParseDuration. The current value of target is the default.
func addDurationFlag(cmd *cobra.Command, target *time.Duration, name, help string) {
	cmd.Flags().Var(durationValue{target}, name, help)
	registerFlagCompletion(cmd, name, cobra.NoFileCompletions)
}

type durationValue struct{ target *time.Duration }

func (v durationValue) Type() string   { return "D" }
func (v durationValue) String() string { return job.FormatDuration(*v.target) }
func (v durationValue) Set(text string) (err error) {
	*v.target, err = job.ParseDuration(text)
	return err
}

// addCountFlag adds a non-negative integer flag. The current value of target is the default.
func addCountFlag(cmd *cobra.Command, target *int, name, shorthand, help string) {
	cmd.Flags().VarP(countValue{target}, name, shorthand, help)
	registerFlagCompletion(cmd, name, cobra.NoFileCompletions)
}

type countValue struct{ target *int }

func (v countValue) Type() string   { return "N" }
func (v countValue) String() string { return strconv.Itoa(*v.target) }
func (v countValue) Set(text string) (err error) {
	if *v.target, err = strconv.Atoi(text); err != nil || *v.target < 0 {
		return job.Invalidf("%q is not a whole number of 0 or more", text)
	}
	return nil
}

// addOptionFlags adds a flag for each option in table that filter accepts; a nil filter accepts all. Flag values
// are appended to assignments in order, unparsed. If defaults is not nil, help shows its values.
func (a *App) addOptionFlags[T any](cmd *cobra.Command, assignments *[]job.Assignment, table *job.Options[T], defaults *T, filter func(*job.Option[T]) bool) {
	for _, option := range table.All {
		if filter != nil && !filter(option) {
			continue
		}
		flag := &pflag.Flag{Name: option.Name, Usage: option.Help, Value: &optionValue{assignments, option.Name, option.Arg}}
		if option.Kind == job.KindBool {
			flag.NoOptDefVal = "true"
		}
		if option.Section != "" {
			flag.Annotations = map[string][]string{sectionKey: {option.Section}}
		}
		if defaults != nil {
			flag.DefValue = option.Text(defaults)
		}
		cmd.Flags().AddFlag(flag)
		if option.Alias != "" {
			alias := *flag
			alias.Name, alias.Usage = option.Alias, "the same as --"+option.Name
			cmd.Flags().AddFlag(&alias)
		}
		a.completeOption(cmd, option)
	}
}

type optionValue struct {
	assignments *[]job.Assignment
	name, arg   string
}

func (v *optionValue) Type() string   { return v.arg }
func (v *optionValue) String() string { return "" }
func (v *optionValue) Set(text string) error {
	*v.assignments = append(*v.assignments, job.Assignment{Name: v.name, Value: text})
	return nil
}

func assignsTrigger(assignments []job.Assignment) bool {
	return job.JobOptions.AnyAssigned(assignments, func(option *job.Option[job.Spec]) bool { return option.Trigger })
}

func assignsPath(assignments []job.Assignment) bool {
	return job.JobOptions.AnyAssigned(assignments, func(option *job.Option[job.Spec]) bool { return option.Kind == job.KindPath })
}
