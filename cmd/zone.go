package cmd

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
)

// setLocalZone sets time.Local from TZ. The time package treats a POSIX rule or an invalid value as UTC without an
// error.
func setLocalZone() error {
	if os.Getenv("TZ") == "" {
		return nil
	}
	name, err := job.LocalZone()
	if err != nil {
		time.Local = time.UTC
		return err
	}
	zone, err := job.LoadZone(name)
	if err == nil {
		time.Local = zone
	}
	return err
}

// warnAboutZone warns about an invalid TZ, unless commandErr is an input error, which may already report it.
func (a *App) warnAboutZone(cmd *cobra.Command, commandErr error) {
	_, isInputError := errors.AsType[*job.InputError](commandErr)
	if a.zoneErr == nil || cmd.Hidden || isInputError {
		return
	}
	a.printWarning("times are read and shown in UTC: %v", a.zoneErr)
}
