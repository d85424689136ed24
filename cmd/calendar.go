package cmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/format/ics"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

func newCalendarCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "calendar",
		SuggestFor: []string{"calendars", "holidays"},
		Short:      "Manage calendars of excluded dates and times",
		Long: "A calendar is a set of excluded times, read in each job's own zone. A job selects one with --calendar; " +
			"its fires at those times are dropped, or moved to another day with --shift.",
		Example: `sched calendar add workdays --weekday SAT,SUN --annual 12-25
sched add payroll '0 9 25 * *' --calendar workdays --shift previous -- ./payroll
sched calendar list`,
	}
	cmd.AddCommand(newCalendarAddCommand(app), newCalendarEditCommand(app), newCalendarListCommand(app),
		newCatalogRemoveCommand(app, "calendar", "workdays", service.RemoveCalendar))
	return cmd
}

type calendarOptions struct {
	assignments              []job.Assignment
	files                    []string
	match                    string
	isNew, remove, json, all bool
}

func newCalendarAddCommand(app *App) *cobra.Command {
	return (&calendarOptions{isNew: true}).configureCommand(app, &cobra.Command{
		Use:   "add NAME",
		Short: "Add a calendar",
		Long:  "Add a calendar. Each flag except --base and --ics-match may be repeated.",
		Example: `sched calendar add workdays --weekday SAT,SUN --ics holidays.ics
sched calendar add office --base workdays --between 18:00-08:00
sched calendar add freeze --date 2027-12-20..2028-01-03`,
		ValidArgsFunction: cobra.NoFileCompletions,
	})
}

func newCalendarEditCommand(app *App) *cobra.Command {
	var opts calendarOptions
	cmd := opts.configureCommand(app, &cobra.Command{
		Use:   "edit NAME",
		Short: "Add or remove calendar entries",
		Long: "Add entries to a calendar, or remove them with --remove. An empty value clears all entries of its kind. " +
			"The change applies immediately to the jobs that use the calendar.",
		Example: `sched calendar edit workdays --date 2027-05-14 --include 2027-05-08
sched calendar edit workdays --remove --date 2027-05-14
sched calendar edit workdays --date '' --include '' --ics holidays.ics`,
		ValidArgsFunction: app.completeFirstArg("calendar"),
	})
	cmd.Flags().BoolVar(&opts.remove, "remove", false, "remove the given entries")
	return cmd
}

func (opts *calendarOptions) configureCommand(app *App, cmd *cobra.Command) *cobra.Command {
	cmd.Args = expectArgs("NAME")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return opts.run(app, cmd, args[0]) }
	app.addOptionFlags(cmd, &opts.assignments, job.CalendarOptions, nil, nil)
	cmd.Flags().StringArrayVar(&opts.files, "ics", nil, "exclude the events of an iCalendar `FILE`, which is read now; - is standard input")
	must(cmd.MarkFlagFilename("ics", "ics"))
	cmd.Flags().StringVar(&opts.match, "ics-match", "", "import only the events whose title matches the regular expression `RE`")
	registerFlagCompletion(cmd, "ics-match", cobra.NoFileCompletions)
	cmd.Flags().BoolVar(&opts.all, "ics-all", false, "exclude observances and make-up working days too")
	addJSONFlag(cmd, &opts.json)
	return cmd
}

func (opts *calendarOptions) run(app *App, cmd *cobra.Command, name string) error {
	if (opts.match != "" || opts.all) && len(opts.files) == 0 {
		return usageErrorf(cmd, "--ics-match and --ics-all select the events of a file; give one with --ics")
	}
	if !opts.isNew && len(opts.assignments)+len(opts.files) == 0 {
		return usageErrorf(cmd, "nothing to change; give a flag such as --date or --weekday")
	}
	imported, err := opts.readFiles(app)
	if err != nil {
		return err
	}
	request := service.PutRequest{Name: name, Options: slices.Concat(opts.assignments, imported.Assignments), New: opts.isNew}
	for i, a := range request.Options {
		if opts.remove && a.Value != "" {
			request.Options[i] = job.NewRemoval(a)
		}
	}
	result, err := app.call(cmd, service.PutCalendar, request)
	if err != nil {
		return err
	}
	for _, warning := range imported.Warnings {
		app.printWarning("%s", warning)
	}
	if len(opts.files) == 0 {
		app.warnIfExpired(&result.Value)
	}
	switch {
	case opts.json:
		return app.Out.PrintJSON(buildCalendarJSON(&result.Value))
	case opts.isNew:
		app.printSuccess("Added the calendar %s", name)
	case len(result.Changes) == 0:
		app.printInfo("Calendar %q is unchanged.", name)
		return nil
	default:
		app.printSuccess("Edited the calendar %s", name)
	}
	app.Out.PrintFields("  ", buildCalendarFields(&result.Value, text.Summarize)...)
	isLeftOut := func(a job.Assignment) bool { return a.Name == job.OmittedEventOption }
	if !opts.remove && opts.match == "" && !opts.all && slices.ContainsFunc(imported.Assignments, isLeftOut) {
		app.printInfo("To exclude an observance, read the file with --ics-all or --ics-match RE. To see all events: sched calendar list %s", name)
	}
	return nil
}

// readFiles returns the entries and warnings of all files given with --ics.
func (opts *calendarOptions) readFiles(app *App) (imported ics.Exclusions, err error) {
	selection := ics.Selection{All: opts.all}
	if selection.Match, err = ics.ParseMatch(opts.match); err != nil {
		return imported, err
	}
	for _, file := range opts.files {
		exclusions, err := ics.ReadFile(file, app.In, selection, app.Now())
		if err != nil {
			return imported, err
		}
		imported.Assignments = append(imported.Assignments, exclusions.Assignments...)
		imported.Warnings = append(imported.Warnings, exclusions.Warnings...)
	}
	if opts.remove {
		// Removing an entry removes its title, and the stored entry may have no title.
		imported.Assignments = slices.DeleteFunc(imported.Assignments, func(a job.Assignment) bool { return a.Name == job.TitleOption })
		imported.Warnings = nil
	}
	return imported, nil
}

func (a *App) warnIfExpired(calendar *job.Calendar) {
	if expiry := calendar.DescribeExpiry(a.Now()); expiry != "" {
		a.printWarning("the calendar %s %s", calendar.Name, expiry)
	}
}

func buildCalendarJSON(calendar *job.Calendar) map[string]any {
	object := buildOptionsJSON(job.CalendarOptions, calendar)
	object["name"] = calendar.Name
	return object
}

// buildCalendarFields returns one field for each kind of entry in calendar.
func buildCalendarFields(calendar *job.Calendar, join func([]string) string) (fields []console.Field) {
	for _, option := range job.CalendarOptions.ListNonDefault(calendar) {
		if option.Name != job.TitleOption {
			fields = append(fields, newField(option.Name, join(addTitles(calendar, option.Values(calendar)))))
		}
	}
	if len(fields) == 0 {
		return []console.Field{newField("excludes", "nothing")}
	}
	return fields
}

// addTitles returns the entries, each followed by the titles of its events.
func addTitles(calendar *job.Calendar, entries []string) []string {
	labels := make([]string, len(entries))
	for i, entry := range entries {
		labels[i] = strings.TrimSpace(entry + " " + strings.Join(calendar.FindTitles(entry), " / "))
	}
	return labels
}

// listCalendarEntries returns all entries of calendar. If it has event titles, each entry is a separate field.
func listCalendarEntries(calendar *job.Calendar) []console.Field {
	fields := []console.Field{newField("calendar", calendar.Name)}
	if len(calendar.Titles)+len(calendar.OmittedEvents) == 0 {
		return append(fields, buildCalendarFields(calendar, joinWithCommas)...)
	}
	for _, option := range job.CalendarOptions.ListNonDefault(calendar) {
		if option.Name == job.TitleOption {
			continue
		}
		for _, entry := range addTitles(calendar, option.Values(calendar)) {
			fields = append(fields, newField(option.Name, entry))
		}
	}
	return fields
}

func newCalendarListCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list [NAME]",
		Aliases: []string{"ls", "show"},
		Short:   "List the calendars, or all entries of one",
		Example: `sched calendar list
sched calendar list workdays`,
		Args:              expectArgs("[NAME]"),
		ValidArgsFunction: app.completeFirstArg("calendar"),
		RunE: func(cmd *cobra.Command, names []string) error {
			catalog, err := app.call(cmd, service.Catalog, service.None{})
			if err != nil {
				return err
			}
			showEntries := len(names) > 0
			if !showEntries {
				names = catalog.CalendarNames()
			}
			calendars, objects := make([]job.Calendar, len(names)), make([]map[string]any, len(names))
			for i, name := range names {
				if calendars[i], err = catalog.Calendar(name); err != nil {
					return err
				}
				objects[i] = buildCalendarJSON(&calendars[i])
				app.warnIfExpired(&calendars[i])
			}
			switch {
			case asJSON:
				return app.Out.PrintJSON(objects)
			case showEntries:
				app.Out.PrintFields("", listCalendarEntries(&calendars[0])...)
			case len(names) == 0:
				app.printInfo("There are no calendars; add one with: sched calendar add workdays --weekday SAT,SUN")
			default:
				printCalendars(app, calendars)
			}
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func joinWithCommas(values []string) string { return strings.Join(values, ", ") }

func printCalendars(app *App, calendars []job.Calendar) {
	join := joinWithCommas
	if app.Out.Terminal {
		join = text.Summarize
	}
	table := console.NewTable(app.Out, console.Column{Title: "CALENDAR", NoTruncate: true}, console.Column{Title: "ENTRIES"})
	for _, calendar := range calendars {
		var entries []string
		for _, entry := range buildCalendarFields(&calendar, join) {
			entries = append(entries, entry.Label+" "+entry.Text)
		}
		table.AddRow(console.Cell{Text: calendar.Name, Style: console.Bold}, console.Text(strings.Join(entries, "; ")))
	}
	table.Flush()
}
