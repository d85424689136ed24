// Package completions generates the shell completion scripts for sched and schedctl.
//
// Packages install the copies in this directory. To regenerate them:
//
//	go test ./completions -run Current -update
package completions

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
)

// Shells lists the shells that have a script.
var Shells = []string{"bash", "zsh", "fish", "powershell"}

// Script returns the script for a shell.
func Script(shell string) (string, error) {
	root := &cobra.Command{Use: "sched"}
	var script strings.Builder
	switch shell {
	case "bash":
		err := root.GenBashCompletionV2(&script, true)
		return strings.ReplaceAll(script.String(), "-F __start_sched sched", "-F __start_sched sched schedctl"), err
	case "zsh":
		err := root.GenZshCompletion(&script)
		return strings.NewReplacer("#compdef sched", "#compdef sched schedctl", "compdef _sched sched",
			"compdef _sched sched schedctl").Replace(script.String()), err
	case "fish":
		err := root.GenFishCompletion(&script, true)
		return script.String() + "\ncomplete -c schedctl --wraps sched\n", err
	case "powershell":
		err := root.GenPowerShellCompletionWithDesc(&script)
		return strings.Replace(script.String(), "-CommandName 'sched'", "-CommandName 'sched', 'schedctl'", 1), err
	}
	return "", job.NewNotFoundError("shell", shell, Shells, "choose bash, zsh, fish or powershell")
}
