package cmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sched/sched/internal/present/console"
)

// sectionKey is the flag annotation that holds the title of the flag's help section.
const sectionKey = "sched_section"

func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "help [COMMAND]",
		Short:  "Show a command's help",
		Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err == nil {
				err = rejectUnknownCommand(topic, rest)
			}
			if err != nil {
				return &usageError{topic, err}
			}
			return topic.Help()
		},
	}
}

// HelpSection is a titled list of commands or flags. Each row is a term and its description.
type HelpSection struct {
	Title string
	Rows  [][2]string
}

type helpSections []HelpSection

func (s *helpSections) add(title, term, description string) {
	index := slices.IndexFunc(*s, func(section HelpSection) bool { return section.Title == title })
	if index < 0 {
		index, *s = len(*s), append(*s, HelpSection{Title: title})
	}
	(*s)[index].Rows = append((*s)[index].Rows, [2]string{term, description})
}

// maxTermWidth is the longest term that has its description on the same line.
const maxTermWidth = 24

func (s helpSections) print(out *console.Stream) {
	width := 0
	for _, section := range s {
		for _, row := range section.Rows {
			if len(row[0]) <= maxTermWidth {
				width = max(width, len(row[0]))
			}
		}
	}
	for _, section := range s {
		printHeading(out, section.Title)
		for _, row := range section.Rows {
			if len(row[0]) > width {
				out.Printf("  %s\n", row[0])
				row[0] = ""
			}
			out.PrintWrapped("  "+console.Pad(row[0], width+2), row[1])
		}
	}
}

func printHeading(out *console.Stream, title string) {
	out.Printf("\n%s\n", out.Colorize(console.Bold, strings.ToUpper(title)))
}

func printHelp(out *console.Stream, cmd *cobra.Command) {
	out.PrintWrapped("", strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")))
	printHeading(out, "Usage")
	out.Printf("  %s\n", FormatUsageLine(cmd))
	if len(cmd.Aliases) > 0 {
		printHeading(out, "Aliases")
		out.Printf("  %s\n", strings.Join(cmd.Aliases, ", "))
	}
	buildCommandSections(cmd).print(out)
	buildFlagSections(cmd).print(out)
	if cmd.Example != "" {
		printHeading(out, "Examples")
		for line := range strings.SplitSeq(strings.TrimSpace(cmd.Example), "\n") {
			style := console.Plain
			line = strings.TrimSpace(line)
			if strings.HasPrefix(line, "#") {
				style = console.Faint
			}
			out.Printf("%s\n", strings.TrimRight("  "+out.Colorize(style, line), " "))
		}
	}
	if cmd.HasAvailableSubCommands() {
		out.Printf("\nSee '%s COMMAND --help' for more about a command.\n", cmd.CommandPath())
	}
}

// FormatUsageLine returns the synopsis of cmd.
func FormatUsageLine(cmd *cobra.Command) string {
	if cmd.HasAvailableSubCommands() && cmd.Use == cmd.Name() {
		return cmd.CommandPath() + " COMMAND [flags]"
	}
	return cmd.UseLine()
}

func buildCommandSections(cmd *cobra.Command) (sections helpSections) {
	for _, g := range append(slices.Clone(cmd.Groups()), &cobra.Group{Title: "Commands"}) {
		for _, sub := range cmd.Commands() {
			if sub.GroupID == g.ID && sub.IsAvailableCommand() {
				sections.add(g.Title, sub.Name(), sub.Short)
			}
		}
	}
	return sections
}

func buildFlagSections(cmd *cobra.Command) (sections helpSections) {
	global := cmd.Root().PersistentFlags()
	add := func(title string, flag *pflag.Flag) {
		if !flag.Hidden {
			term, description := describeFlag(flag)
			sections.add(title, term, description)
		}
	}
	cmd.InheritedFlags() // Side effect: merges the inherited flags into cmd.Flags.
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		switch section := flag.Annotations[sectionKey]; {
		case len(section) > 0:
			add(section[0], flag)
		case global.Lookup(flag.Name) != flag:
			add("Flags", flag)
		}
	})
	global.VisitAll(func(flag *pflag.Flag) { add("Global flags", flag) })
	return sections
}

func describeFlag(flag *pflag.Flag) (term, description string) {
	arg, description := pflag.UnquoteUsage(flag)
	term = strings.TrimSpace("--" + flag.Name + " " + arg)
	if flag.Shorthand != "" {
		term = "-" + flag.Shorthand + ", " + term
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) && !strings.Contains(description, "(default") {
		description += " (default: " + flag.DefValue + ")"
	}
	return term, description
}

// ListHelpSections returns the subcommands and flags of cmd as --help groups them.
func ListHelpSections(cmd *cobra.Command) []HelpSection {
	return append(buildCommandSections(cmd), buildFlagSections(cmd)...)
}
