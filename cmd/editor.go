package cmd

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/sched/sched/internal/format/inputfile"
)

// editText opens original in an editor, in a temporary file named by pattern, and calls save if it was modified.
// If save fails, it offers to edit again. The file is kept if its changes were not saved.
func (a *App) editText(ctx context.Context, pattern string, original []byte, save func(edited []byte) error) (changed bool, err error) {
	file, err := os.CreateTemp("", pattern)
	if err != nil {
		return false, err
	}
	path := file.Name()
	_, err = file.Write(original)
	if err = cmp.Or(err, file.Close()); err != nil {
		os.Remove(path)
		return false, err
	}
	for {
		editorErr := a.runEditor(ctx, path)
		edited, err := inputfile.ReadRaw(path, nil)
		if err != nil {
			return false, cmp.Or(editorErr, err)
		}
		if edited == string(original) {
			os.Remove(path)
			return false, editorErr
		}
		err = editorErr
		if err == nil {
			err = save([]byte(edited))
		}
		if err == nil {
			os.Remove(path)
			return true, nil
		}
		code := a.reportError(err)
		if editorErr != nil || !a.promptYesNo("Edit it again?") {
			a.printInfo("Nothing was changed. Your edit is kept in %s", path)
			return false, exitCode(code)
		}
	}
}

func (a *App) runEditor(ctx context.Context, path string) error {
	editor := cmp.Or(a.Getenv("VISUAL"), a.Getenv("EDITOR"), "vi")
	// editor may include arguments, as in "code --wait".
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", editor+` "$@"`, editor, path)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.In, a.Out.Writer, a.Err.Writer
	// Ignore Ctrl-C and Ctrl-\ while the editor runs.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the editor %q failed (%w); name another in VISUAL or EDITOR", editor, err)
	}
	return nil
}

// promptYesNo prints question and reads the answer, which defaults to yes. It returns false if stdin is not a
// terminal.
func (a *App) promptYesNo(question string) bool {
	if !a.InTerminal {
		return false
	}
	a.Err.Printf("%s [Y/n] ", question)
	answer, err := bufio.NewReader(a.In).ReadString('\n')
	return err == nil && !strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "n")
}
