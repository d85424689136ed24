package service

import (
	"context"

	"github.com/sched/sched/internal/rpc"
)

// The rpc types, instantiated for *Service.
type (
	Conn                      = rpc.Conn[*Service]
	Call                      = rpc.Call[*Service]
	Client                    = rpc.Client[*Service]
	Op[Request, Response any] = rpc.Op[*Service, Request, Response]
)

// None is an empty request or response.
type None struct{}

var operations = rpc.Registry[*Service]{}

// Declare registers an operation. Call it only to initialize a package-level variable.
func Declare[Request, Response any](name string, run func(*Service, context.Context, Request) (Response, error)) Op[Request, Response] {
	return rpc.Declare(operations, name, run)
}

// Do implements Conn by executing call in this process.
func (s *Service) Do(_ context.Context, call *Call) error { return call.Run(s) }

// Handle implements rpc.Handler.
func (s *Service) Handle(ctx context.Context, name string, request []byte) ([]byte, error) {
	return operations.Dispatch(ctx, s, name, request)
}
