package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sched/sched/completions"
)

func newCompletionCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print the completion script for a shell",
		Long: `Print the script that lets bash, zsh, fish or powershell complete commands, flags and the names of jobs, pools, groups, calendars and time zones. The deb and rpm packages install it.

zsh has a builtin named sched that hides this program: put 'disable sched' in ~/.zshrc first.`,
		Example: `# bash, with the bash-completion package: in ~/.bashrc
source <(sched completion bash)
# zsh: in ~/.zshrc, after compinit
disable sched; source <(sched completion zsh)
# fish
sched completion fish > ~/.config/fish/completions/sched.fish`,
		Args:      expectArgs("SHELL"),
		ValidArgs: completions.Shells,
		RunE: func(_ *cobra.Command, args []string) error {
			script, err := completions.Script(args[0])
			app.Out.Printf("%s", script)
			return err
		},
	}
}
