package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/machine"
	"github.com/sched/sched/internal/rpc"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/dbadmin"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

// restartTimeout limits the wait for the new runner, which does not respond while it migrates a large store.
const restartTimeout = 30 * time.Minute

// Restart makes the runner execute this program in place, and waits until it is scheduling. If no runner is
// running, Restart starts one and inPlace is false.
func Restart(ctx context.Context, target home.Target) (state service.State, inPlace bool, err error) {
	binary, err := os.Executable()
	if err != nil {
		return state, false, err
	}
	// The new binary may fix a crash loop. If the write fails, the old binary starts again.
	if machine.ReadBackoff(target.Home).CrashLoop {
		_ = os.WriteFile(target.Home.SuccessorFile(), []byte(binary), 0o600)
	}
	before, err := getRunnerStatus(ctx, target)
	if errors.Is(err, rpc.ErrNotListening) || err == nil && before.Stopping {
		state, _, err = Start(ctx, target)
		return state, false, err
	}
	if err != nil {
		return state, false, err
	}
	if err := checkMigration(ctx, target, before.Node); err != nil {
		return state, false, fmt.Errorf("%w: %w", service.ErrRestartRejected, err)
	}
	if target.Shared() { // The password may have changed.
		if err := target.SaveStoreURL(); err != nil {
			return state, false, err
		}
	}
	client := service.Client{Path: target.Home.Socket()}
	defer client.Close()
	if _, err := service.RestartRunner.Call(ctx, &client, binary); err != nil {
		return state, false, err
	}
	for deadline := time.Now().Add(restartTimeout); ; {
		state, err = getRunnerStatus(ctx, target)
		backoff := machine.ReadBackoff(target.Home)
		switch _, running := target.Home.Runner(); {
		case err == nil && state.Started != before.Started:
			return state, true, checkRestart(target.Home, &before, &state)
		case err != nil && backoff.CrashLoop:
			return state, false, newCrashLoopError(target.Home, backoff)
		case err != nil && !running:
			return state, false, fmt.Errorf("the runner exited during the restart; see %s, then run: sched start", target.Home.Log())
		case errors.Is(err, rpc.ErrHandshakeTimeout) && time.Now().Before(deadline):
		case err != nil && !errors.Is(err, rpc.ErrNotListening):
			return state, false, err
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return state, false, err
		}
	}
}

// checkRestart returns an error if the restarted runner may still be on the old binary.
func checkRestart(dir home.Dir, before, after *service.State) error {
	switch {
	case after.RestartError != "":
		return fmt.Errorf("the runner continues with the old binary: %s", after.RestartError)
	case after.Crashes > before.Crashes:
		return fmt.Errorf("the scheduler crashed during the restart (%s), and is running again; see %s", after.LastCrashCause, dir.Log())
	}
	return nil
}

// checkMigration verifies that this program can open and migrate the store after replacing node's runner.
func checkMigration(ctx context.Context, target home.Target, node string) error {
	if !target.Shared() {
		return dryRunMigration(ctx, target)
	}
	opened, err := target.Open(ctx, 0)
	if err != nil {
		return err
	}
	defer opened.Close()
	if shared, ok := opened.(store.Shared); ok {
		return shared.CheckMigration(ctx, node)
	}
	return nil
}

// dryRunMigration verifies that this program can migrate the database of a runner of an earlier release.
func dryRunMigration(ctx context.Context, target home.Target) error {
	client := service.Client{Path: target.Home.Socket()}
	defer client.Close()
	// A runner with format 1 does not have this operation.
	if format, err := dbadmin.DatabaseFormat.Call(ctx, &client, service.None{}); err == nil && format >= bolt.Format {
		return nil
	}
	return bolt.DryRunMigration(ctx, target.Home.Database(), func(path string) error {
		_, err := dbadmin.Backup.Call(ctx, &client, path)
		return err
	})
}
