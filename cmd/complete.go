package cmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
)

// kindRemovedJob is the completion kind for the argument of restore.
const kindRemovedJob = "removed job"

// completeNames completes a flag value, or any argument, with names of the given kind: job, pool, group, calendar
// or zone.
func (a *App) completeNames(kind string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		names, err := a.listNames(cmd, kind, prefix)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFirstArg is like completeNames, but completes only the first argument.
func (a *App) completeFirstArg(kind string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completeNames(kind)(cmd, args, prefix)
	}
}

func completeWords(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func registerFlagCompletion(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	must(cmd.RegisterFlagCompletionFunc(name, complete))
}

func (a *App) completeOption[T any](cmd *cobra.Command, option *job.Option[T]) {
	switch {
	case option.ReferenceKind != "":
		registerFlagCompletion(cmd, option.Name, a.completeNames(option.ReferenceKind))
	case option.Arg == "DIR":
		must(cmd.MarkFlagDirname(option.Name))
	case option.Kind != job.KindPath && option.Kind != job.KindBool:
		registerFlagCompletion(cmd, option.Name, completeWords(option.Choices...))
	}
}

func (a *App) listNames(cmd *cobra.Command, kind, prefix string) ([]string, error) {
	switch {
	case kind == "zone":
		return job.ZoneNames(), nil
	case !a.hasStore():
		return nil, nil
	case kind == kindRemovedJob:
		jobs, err := a.call(cmd, service.RemovedJobs, store.RemovedJobQuery{Limit: 1000})
		names := make([]string, len(jobs))
		for i, j := range jobs {
			names[i] = j.Spec.Name
		}
		return slices.Compact(slices.Sorted(slices.Values(names))), err
	}
	return a.call(cmd, service.Names, service.NamesRequest{Of: kind, Prefix: prefix})
}
