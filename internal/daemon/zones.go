package daemon

import (
	"context"
	"os"
	"sync"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/zonewatch"
)

// followZoneData updates the stored due times whenever the time zone database changes, until stop is called.
func (d *daemon) followZoneData(ctx context.Context, svc *service.Service) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		zonewatch.Watch(ctx, job.ListZoneSources(), func(fingerprint string) error {
			err := d.applyZoneData(ctx, svc, fingerprint)
			if err != nil && ctx.Err() == nil {
				d.log.Error("cannot check due times against the time zone data", "cause", err)
			}
			return err
		})
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

func (d *daemon) applyZoneData(ctx context.Context, svc *service.Service, fingerprint string) error {
	// The file has the fingerprint of the last complete scan, so that a start need not read every job.
	path := d.Home.File("zones.sum")
	if scanned, err := os.ReadFile(path); err == nil && string(scanned) == fingerprint {
		return nil
	}
	job.ClearZoneCache()
	d.runner.ReloadZones()
	jobCount, err := svc.FollowZoneData(ctx)
	if err != nil {
		return err
	}
	if jobCount > 0 {
		d.log.Info("time zone data has changed", "rescheduled_jobs", jobCount)
	}
	return os.WriteFile(path, []byte(fingerprint), 0o600)
}
