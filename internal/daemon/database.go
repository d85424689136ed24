package daemon

import (
	"context"
	"errors"
	"log/slog"

	"github.com/sched/sched/runner"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

// prepareDatabase verifies and migrates the database of a runner that is starting.
func prepareDatabase(ctx context.Context, file *bolt.Store, log *slog.Logger) error {
	if err := file.QuickCheck(ctx); err != nil {
		return err
	}
	if corruption := file.HistoryCorruption(); corruption != nil {
		log.Warn("history is corrupt", "cause", corruption)
	}
	migration, err := file.Migrate(ctx)
	if errors.Is(err, store.ErrFull) {
		// Each commit retries the migration, so the runner resumes once there is free space.
		log.Error("no run starts until the database is migrated", "cause", err)
		return nil
	}
	if migration.OldFilePath != "" {
		log.Info("migrated the database", "from_format", migration.FromFormat, "to_format", bolt.Format, "old_file", migration.OldFilePath)
	}
	return err
}

// migrateSharedStore must precede the runner's first write. It ignores the lease of this home's previous runner,
// since this process holds the lock.
func (d *daemon) migrateSharedStore(ctx context.Context) error {
	if shared, ok := d.config.Store.(store.Shared); ok {
		return shared.Migrate(ctx, runner.HomeID(string(d.Home)))
	}
	return nil
}
