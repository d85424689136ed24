package cmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

func newConfigCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "config",
		SuggestFor: []string{"settings"},
		Short:      "Read and change the global defaults",
		Long:       "Read and change the global defaults. 'sched config list' describes each setting. A change applies immediately.",
		Example: `sched config list
sched config set keep 500
sched config get keep`,
	}
	cmd.AddCommand(newConfigListCommand(app), newConfigGetCommand(app), newConfigSetCommand(app))
	return cmd
}

func newConfigListCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the settings",
		Example: "sched config list",
		RunE: func(cmd *cobra.Command, _ []string) error {
			catalog, err := app.call(cmd, service.Catalog, service.None{})
			if err != nil {
				return err
			}
			if asJSON {
				return app.Out.PrintJSON(buildSettingsJSON(&catalog.Settings))
			}
			table := console.NewTable(app.Out, console.Column{Title: "SETTING", NoTruncate: true}, console.Column{Title: "VALUE"},
				console.Column{Title: "MEANING"})
			for _, option := range job.SettingOptions.All {
				table.AddRow(console.Cell{Text: option.Name, Style: console.Bold},
					console.Text(cmp.Or(formatSetting(option, &catalog.Settings), "-")),
					console.Cell{Text: option.Help, Style: console.Faint})
			}
			table.Flush()
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func newConfigGetCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "get SETTING",
		Short:             "Print a setting's value",
		Example:           "sched config get await",
		Args:              expectArgs("SETTING"),
		ValidArgsFunction: completeSetting,
		RunE: func(cmd *cobra.Command, args []string) error {
			option, err := findSetting(args[0])
			if err != nil {
				return err
			}
			catalog, err := app.call(cmd, service.Catalog, service.None{})
			if err != nil {
				return err
			}
			if asJSON {
				return app.Out.PrintJSON(buildSettingsJSON(&catalog.Settings)[option.Name])
			}
			app.Out.Printf("%s\n", text.SanitizeText(formatSetting(option, &catalog.Settings)))
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func newConfigSetCommand(app *App) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "set SETTING VALUE",
		Short: "Change a setting",
		Long:  "Change a setting. An empty value restores the default.",
		Example: `sched config set dialect quartz
sched config set on-failure 'notify-send "$SCHED_JOB failed"'
sched config set keep ''`,
		Args:              expectArgs("SETTING", "VALUE"),
		ValidArgsFunction: completeSetting,
		RunE: func(cmd *cobra.Command, args []string) error {
			option, err := findSetting(args[0])
			if err != nil {
				return err
			}
			settings, err := app.call(cmd, service.Configure, []job.Assignment{{Name: option.Name, Value: args[1]}})
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.Out.PrintJSON(buildSettingsJSON(&settings))
			}
			app.printSuccess("Set %s to %s", option.Name, cmp.Or(formatSetting(option, &settings), "none"))
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func listSettingNames() (names []string) {
	for _, option := range job.SettingOptions.All {
		names = append(names, option.Name)
	}
	return names
}

func findSetting(name string) (*job.Option[job.Settings], error) {
	option, err := job.SettingOptions.Find(name)
	if err != nil {
		return nil, job.NewNotFoundError("setting", name, listSettingNames(), "see them with: sched config list")
	}
	return option, nil
}

// formatSetting returns the value of option in settings. An unset enumeration defaults to its first choice.
func formatSetting(option *job.Option[job.Settings], settings *job.Settings) string {
	value := option.Text(settings)
	if value == "" && len(option.Choices) > 0 {
		return option.Choices[0]
	}
	return value
}

func buildSettingsJSON(settings *job.Settings) map[string]any {
	object := buildOptionsJSON(job.SettingOptions, settings)
	object["dialect"] = settings.Dialect
	return object
}

func completeSetting(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var words []string
	if len(args) == 0 {
		words = listSettingNames()
	} else if option, err := findSetting(args[0]); err == nil && len(args) == 1 && cmd.Name() == "set" {
		words = option.Choices
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
