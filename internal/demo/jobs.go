package demo

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

// example is a pool or a job. options holds name=value pairs separated by semicolons.
type example struct{ name, options, description, script string }

func examplePools() []example {
	return []example{
		{name: "reports", options: "mode=single"},
		{name: "io", options: "mode=fixed;size=2"},
		{name: "media", options: "mode=elastic;core=1;queue=1;max=3;keep-alive=3s"},
	}
}

func exampleJobs() []example {
	const report = `for part in orders refunds taxes totals; do echo "adding up $part"; sleep 1; done; sleep 0.$((SCHED_COUNT * 3 % 7)); echo "report $SCHED_COUNT is ready"`
	return []example{
		{"backup", "every=20s;pool=io", "Prints for a while: press l to follow it live.",
			`for table in users orders items invoices events sessions audit tags; do echo "dumping $table: $((${#table} * 1371 + SCHED_COUNT * 17)) rows"; sleep 0.$((SCHED_COUNT * 3 % 5 + 5)); done; echo "8 tables dumped"`},
		{"heartbeat", "every=2s", "On the default pool, which is async: a worker for each run.", `sleep 0.$((SCHED_COUNT * 7 % 5 + 1)); echo alive`},
		{"sales", "every=15s;pool=reports", "One of three reports that share a single worker.", report},
		{"stock", "every=15s;pool=reports", "Waits for sales: press w to ask why it was late.", report},
		{"usage", "every=15s;pool=reports", "Last in the queue of the single pool.", report},
		{"thumbnails", "every=12s;pool=media", "Takes the elastic pool's core worker.", `echo "resizing 24 images"; sleep $((SCHED_COUNT % 3 + 3))`},
		{"transcode", "every=12s;pool=media", "Takes the only slot in the elastic pool's queue.", `echo "encoding clip $SCHED_COUNT"; sleep $((SCHED_COUNT % 2 + 4))`},
		{"watermark", "every=12s;pool=media", "Finds the queue full, so the elastic pool grows.", `echo "stamping 9 files"; sleep $((SCHED_COUNT % 4 + 2))`},
		{"sync-crm", "every=18s;pool=io;retries=2;retry-delay=2s", "Fails at first, and succeeds when it is retried.",
			`sleep 1; [ "$SCHED_ATTEMPT" -gt 1 ] || { echo "error: connection reset by peer" >&2; exit 1; }; sleep 1; echo "synced 42 contacts"`},
		{"check-disk", "every=6s", "Fails every third run.",
			`[ $((SCHED_COUNT % 3)) -ne 1 ] || { echo "error: /data is 97% full (not really)" >&2; exit 2; }; sleep 0.$((SCHED_COUNT % 4 + 4)); echo "/data is 61% full"`},
		{"crawl", "cron=*/4 * * * * *", "Takes longer than its period, so every other fire is skipped.", `echo "crawling"; sleep 5; echo "118 pages"`},
		{"upload", "after=backup;pool=io", "Fires when backup succeeds.", `sleep 2; echo "uploaded"`},
		{"invoices", "cron=*/2 9-17 * * MON-FRI", "Office hours: see it in the Agenda.", `echo "sent 3 invoices"`},
		{"vacuum", "cron=*/4 2-4 * * *", "Every night.", `echo "vacuumed"`},
		{"warm-cache", "cron=*/5 7-13,19-22 * * *", "Mornings and evenings.", `echo "warmed 310 pages"`},
		{"newsletter", "cron=0 15 10 ? * FRI#3;paused=true", "Paused: press s to resume it.", `echo "sent"`},
	}
}

func (e example) parseOptions() (assignments []job.Assignment) {
	for option := range strings.SplitSeq(e.options, ";") {
		name, value, _ := strings.Cut(option, "=")
		assignments = append(assignments, job.Assignment{Name: name, Value: value})
	}
	return assignments
}

func populate(ctx context.Context, conn service.Conn, dir string) error {
	for _, pool := range examplePools() {
		if _, err := service.PutPool.Call(ctx, conn, service.PutRequest{Name: pool.name, Options: pool.parseOptions(), New: true}); err != nil {
			return err
		}
	}
	zone, err := job.LocalZone()
	if err != nil {
		return err
	}
	for _, e := range exampleJobs() {
		spec := job.NewSpec(e.name)
		script := e.name + ".sh"
		if err := os.WriteFile(filepath.Join(dir, script), []byte(e.script+"\n"), 0o600); err != nil {
			return err
		}
		// The temporary directory may be mounted noexec.
		spec.Command.Line, spec.Description, spec.Dir, spec.TZ = "sh "+script, e.description, dir, zone
		if err := job.JobOptions.Apply(&spec, e.parseOptions(), job.Context{}); err != nil {
			return err
		}
		if _, err := service.Add.Call(ctx, conn, spec); err != nil {
			return err
		}
	}
	return nil
}
