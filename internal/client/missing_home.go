package client

import (
	"context"
	"errors"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/machine"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

// doWithoutHome runs call on an empty temporary database, so that a read-only or rejected command creates no home.
// done is false if call tried to commit, or if no temporary file could be created; it must then run on the home.
func doWithoutHome(target home.Target, call *service.Call) (done bool, err error) {
	empty, err := bolt.OpenEmpty()
	if err != nil {
		return false, nil
	}
	defer empty.Close()
	readOnly := &readOnlyStore{Store: empty}
	svc := service.New(machine.NewServiceConfig(target, readOnly))
	defer svc.Close()
	err = call.Run(svc)
	return !readOnly.commitRejected, err
}

// readOnlyStore rejects every commit.
type readOnlyStore struct {
	store.Store
	commitRejected bool
}

func (s *readOnlyStore) Commit(context.Context, *store.Change) error {
	s.commitRejected = true
	return errors.New("the home does not exist yet")
}
