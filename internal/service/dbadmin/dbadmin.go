// Package dbadmin maintains the local database file: backup, check, compaction, restore and repair.
package dbadmin

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/machine"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

var _ service.HistoryChecker = (*bolt.Store)(nil)

// ErrSharedStore is returned by file operations when the store is PostgreSQL.
var ErrSharedStore = job.Invalidf("the jobs are in PostgreSQL, not in a file; maintain that database with its own tools: pg_dump, pg_restore, pg_amcheck and vacuumdb")

// declareOnFile declares an operation that requires the local database.
func declareOnFile[Request, Response any](name string, run func(*service.Service, context.Context, *bolt.Store, Request) (Response, error)) service.Op[Request, Response] {
	return service.Declare(name, func(s *service.Service, ctx context.Context, request Request) (none Response, _ error) {
		file, ok := s.Store.(*bolt.Store)
		_, shared := s.Store.(store.Shared)
		switch {
		case shared:
			return none, ErrSharedStore
		case !ok:
			return none, fmt.Errorf("there is no database at %s; check --home or SCHED_HOME", s.StoreName)
		}
		return run(s, ctx, file, request)
	})
}

// Backup writes the database and the output files to an absolute path.
var Backup = declareOnFile("backup", func(s *service.Service, ctx context.Context, file *bolt.Store, path string) (bolt.Contents, error) {
	return file.Backup(ctx, path, filepath.Join(s.Home, "output"))
})

// CheckDatabase verifies the whole database.
var CheckDatabase = declareOnFile("check", func(_ *service.Service, ctx context.Context, file *bolt.Store, _ service.None) (store.Counts, error) {
	return file.Check(ctx)
})

// Compaction holds the size of the database file before and after Compact.
type Compaction struct {
	Before job.Size `json:"before_bytes"`
	After  job.Size `json:"after_bytes"`
}

// Compact returns the free pages of the database to the file system.
var Compact = declareOnFile("compact", func(_ *service.Service, ctx context.Context, file *bolt.Store, _ service.None) (sizes Compaction, err error) {
	sizes.Before, sizes.After, err = file.Compact(ctx)
	return sizes, err
})

// DatabaseFormat returns the storage format of the database file.
var DatabaseFormat = declareOnFile("database-format", func(_ *service.Service, ctx context.Context, file *bolt.Store, _ service.None) (uint64, error) {
	return file.StoredFormat(ctx)
})

// Restore replaces the database of target with backup, and records the due times since the backup as missed. See
// bolt.Restore.
func Restore(ctx context.Context, target home.Target, backup string) (contents bolt.Contents, keptAs string, err error) {
	return bolt.Restore(ctx, backup, target.Home.Database(), target.Output(), func(restored *bolt.Store, outputDirectory string) error {
		config := machine.NewServiceConfig(target, restored)
		config.Output = output.NewDir(outputDirectory)
		svc := service.New(config)
		defer svc.Close()
		return svc.RecordRestore(ctx)
	})
}

// Repair repairs the database of target and pauses the jobs that depend on lost data. See bolt.Repair.
func Repair(ctx context.Context, target home.Target) (result bolt.RepairResult, paused []service.RepairPause, err error) {
	result, err = bolt.Repair(ctx, target.Home.Database(), func(repaired *bolt.Store, losses []bolt.Loss) (err error) {
		lostState, lostRun := map[job.ID]bool{}, map[job.ID]bool{}
		for _, loss := range losses {
			lostState[loss.JobID] = lostState[loss.JobID] || loss.Kind == bolt.LostJobState
			lostRun[loss.JobID] = lostRun[loss.JobID] || loss.Kind == bolt.LostRun
		}
		svc := service.New(machine.NewServiceConfig(target, repaired))
		defer svc.Close()
		paused, err = svc.RecordRepair(ctx, lostState, lostRun)
		return err
	})
	return result, paused, err
}
