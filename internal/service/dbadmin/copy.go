package dbadmin

import (
	"context"
	"os"
	"path/filepath"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
	"github.com/sched/sched/store/postgres"
)

type closableConn interface {
	service.Conn
	Close()
}

// Copy copies the local database and output of from to the empty PostgreSQL database at url. conn must be
// connected to from, and is closed once the snapshot is written.
func Copy(ctx context.Context, from home.Target, conn closableConn, url string) (none store.Counts, err error) {
	if !from.Exists() {
		return none, job.Invalidf("there is no %s, so there is nothing to copy; choose the home with --home", from.Home.Database())
	}
	target, err := postgres.Open(ctx, url)
	if err != nil {
		return none, err
	}
	defer target.Close()

	// Copy from a backup, which is a consistent snapshot even while the runner writes.
	tempDir, err := os.MkdirTemp(string(from.Home), "copy-")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(tempDir)
	backup, database := filepath.Join(tempDir, "backup"), filepath.Join(tempDir, "sched.db")
	outputDir := filepath.Join(tempDir, "output")
	_, err = Backup.Call(ctx, conn, backup)
	conn.Close()
	if err != nil {
		return none, err
	}
	if _, _, err := bolt.Restore(ctx, backup, database, outputDir, nil); err != nil {
		return none, err
	}
	source, err := bolt.Open(database, bolt.Options{})
	if err != nil {
		return none, err
	}
	defer source.Close()
	return target.CopyFrom(ctx, source, output.NewDir(outputDir))
}
