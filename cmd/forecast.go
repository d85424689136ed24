package cmd

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/forecast"
	"github.com/sched/sched/store"
)

type forecastOptions struct {
	horizon, assumedDuration time.Duration
	pool                     string
	poolOverrides            []job.Assignment
	runs, json               bool
}

func newForecastCommand(app *App) *cobra.Command {
	opts := forecastOptions{horizon: 24 * time.Hour, assumedDuration: time.Second}
	cmd := &cobra.Command{
		Use:        "forecast",
		SuggestFor: []string{"simulate", "predict"},
		Short:      "Predict waits, skips and rejections, and the pool size that avoids them",
		Long: "Simulate future fires with the runner's scheduling logic. Each run takes the median duration of its job's recent runs. " +
			"Pool flags simulate a change to the pool that --pool names, or to the default pool. Nothing is changed or run.",
		Example: `sched forecast
sched forecast --for 1w
sched forecast --pool io --size 8
sched forecast --for 10m --runs`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.horizon == 0 {
				return usageErrorf(cmd, "--for is zero; give a duration such as 1h")
			}
			return opts.run(cmd.Context(), app)
		},
	}
	addDurationFlag(cmd, &opts.horizon, "for", "the period to simulate")
	addDurationFlag(cmd, &opts.assumedDuration, "assume", "the assumed duration of a job that has never run")
	cmd.Flags().StringVar(&opts.pool, "pool", "", "show only `POOL`, and apply the pool flags to it")
	registerFlagCompletion(cmd, "pool", app.completeNames("pool"))
	cmd.Flags().BoolVar(&opts.runs, "runs", false, "list every predicted run and skip")
	app.addOptionFlags(cmd, &opts.poolOverrides, job.PoolOptions, nil, func(option *job.Option[job.Pool]) bool {
		return option.Effects.Has(job.AffectsDispatch)
	})
	addJSONFlag(cmd, &opts.json)
	return cmd
}

func (opts *forecastOptions) run(ctx context.Context, app *App) error {
	request, err := opts.buildRequest(ctx, app)
	if err != nil {
		return err
	}
	var rows forecast.Rows
	if opts.runs {
		request.Row = rows.Add
	}
	const steps = 100
	progress := app.Err.Progress("Forecasting")
	request.Progress = func(done float64) { progress.Set(int(done*steps), steps) }
	result, err := forecast.Simulate(ctx, request)
	progress.Stop()
	if err != nil {
		return err
	}
	switch {
	case opts.runs && opts.json:
		return app.Out.PrintJSON(rows.Sorted(opts.pool))
	case opts.runs:
		printPredictedRows(app, rows.Sorted(opts.pool))
	case opts.json:
		return app.Out.PrintJSON(result)
	case len(request.Jobs) == 0:
		app.printInfo("There are no jobs to forecast; add one with: sched add hello --every 1m -- date")
	default:
		printForecast(app, result, request.Catalog, opts)
	}
	if app.usesSharedStore() {
		app.printInfo("The forecast puts all jobs on one node.")
	}
	return nil
}

func (opts *forecastOptions) buildRequest(ctx context.Context, app *App) (request forecast.Request, err error) {
	conn, err := app.connect()
	if err != nil {
		return request, err
	}
	catalog, err := service.Catalog.Call(ctx, conn, service.None{})
	if err != nil {
		return request, err
	}
	if request.Catalog, err = opts.applyPoolOverrides(catalog); err != nil {
		return request, err
	}
	// Set From before reading the jobs, so that a fire during the read is later than From.
	request.From, request.Assume, request.Pool = job.InstantOf(app.Now()), opts.assumedDuration, opts.pool
	request.To = request.From.Add(opts.horizon)
	for page, err := range service.Pages(ctx, conn, service.Jobs, store.JobQuery{}, func(j *job.Job) string { return j.Spec.Name }) {
		if err != nil {
			return request, err
		}
		request.Jobs = append(request.Jobs, page...)
	}
	return request, nil
}

// applyPoolOverrides returns the catalog with the pool flags applied.
func (opts *forecastOptions) applyPoolOverrides(catalog *job.Catalog) (*job.Catalog, error) {
	if len(opts.poolOverrides) > 0 && opts.pool == "" {
		opts.pool = job.DefaultPool
	}
	if opts.pool == "" {
		return catalog, nil
	}
	pool, err := catalog.Pool(opts.pool)
	if err != nil {
		return nil, err
	}
	// Without --mode, infer the mode from the flags: --size implies a fixed pool.
	var overrides []job.Assignment
	for _, mode := range []job.Mode{pool.Mode, job.Fixed, job.Async, job.Elastic} {
		candidate := job.Pool{Mode: mode}
		if !slices.ContainsFunc(opts.poolOverrides, func(a job.Assignment) bool { return !candidate.HasOption(a.Name) }) {
			overrides = []job.Assignment{{Name: "mode", Value: string(mode)}}
			break
		}
	}
	if err := job.PoolOptions.Apply(&pool, append(overrides, opts.poolOverrides...), job.Context{}); err != nil {
		return nil, err
	}
	catalog = catalog.Clone()
	catalog.Pools[opts.pool] = pool
	return catalog, pool.Validate()
}
