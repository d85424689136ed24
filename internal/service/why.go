package service

import (
	"context"

	"github.com/sched/sched/internal/service/why"
)

// WhyRequest selects one fire of a job.
type WhyRequest struct {
	// Name may name a removed job.
	Name string
	// Time is the user's unparsed input. Empty selects the latest due time.
	Time string
}

// Why explains why a job did or did not run.
var Why = Declare("why", func(s *Service, ctx context.Context, request WhyRequest) (why.Answer, error) {
	j, err := s.findIncludingRemoved(ctx, request.Name)
	if err != nil {
		return why.Answer{}, err
	}
	state, err := Status.Call(ctx, s, None{})
	if err != nil {
		return why.Answer{}, err
	}
	return why.Explain(ctx, s.Store, why.Question{
		Job: j, Time: request.Time, Now: s.now(),
		RunnerUp: state.Running || state.LiveNodes > 0, StartError: state.StartError, Shared: state.Shared,
	})
})
