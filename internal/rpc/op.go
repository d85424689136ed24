package rpc

import (
	"context"
	"errors"
	"fmt"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/version"
)

// ErrInterrupted means that the runner stopped before it responded.
var ErrInterrupted = errors.New("the runner stopped before it answered; check whether the command took effect")

// ErrNoRunner is returned by an operation that requires a runner.
var ErrNoRunner = errors.New("the runner is not running")

// Conn executes calls on a service of type S, in this process or through a Client.
type Conn[S any] interface {
	Do(ctx context.Context, call *Call[S]) error
}

// Call is one invocation of an operation.
type Call[S any] struct {
	// Run executes the call in this process.
	Run func(S) error
	// Name and Encode produce the request for a server, and Decode consumes its response.
	Name   string
	Encode func() ([]byte, error)
	Decode func([]byte) error
	// Idempotent allows a retry if the runner stops before it responds.
	Idempotent bool
	// Writes is true if the request has a Writes method that returns true: it always needs a writable store.
	Writes bool
}

// Op is an operation on a service of type S. Request and Response are encoded as CBOR, where
// a field without a cbor tag uses its json tag: `json:"-"` alone omits the field.
type Op[S, Request, Response any] struct {
	name       string
	run        func(S, context.Context, Request) (Response, error)
	idempotent bool
}

// Registry maps operation names to handlers of encoded requests.
type Registry[S any] map[string]func(S, context.Context, []byte) ([]byte, error)

// Declare adds the operation name to r and returns it.
func Declare[S, Request, Response any](
	r Registry[S], name string, run func(S, context.Context, Request) (Response, error),
) Op[S, Request, Response] {
	r[name] = func(service S, ctx context.Context, data []byte) ([]byte, error) {
		var request Request
		if err := codec.UnmarshalStrict(data, &request); err != nil {
			return nil, newVersionError(name)
		}
		response, err := run(service, ctx, request)
		if err != nil {
			return nil, err
		}
		return codec.Marshal(&response)
	}
	return Op[S, Request, Response]{name: name, run: run}
}

// Dispatch executes the encoded request for the operation name on service.
func (r Registry[S]) Dispatch(ctx context.Context, service S, name string, request []byte) ([]byte, error) {
	handle, ok := r[name]
	if !ok {
		return nil, newVersionError(name)
	}
	return handle(service, ctx, request)
}

func newVersionError(op string) error {
	return fmt.Errorf("the runner is of another version (%s) and does not support this %q request; run: sched restart", version.String(), op)
}

// Idempotent marks a read-only operation, which a client retries instead of returning ErrInterrupted.
func (op Op[S, Request, Response]) Idempotent() Op[S, Request, Response] {
	op.idempotent = true
	return op
}

// Call executes the operation through conn.
func (op Op[S, Request, Response]) Call(ctx context.Context, conn Conn[S], request Request) (Response, error) {
	var response Response
	writer, isWriter := any(request).(interface{ Writes() bool })
	err := conn.Do(ctx, &Call[S]{
		Name: op.name, Idempotent: op.idempotent, Writes: isWriter && writer.Writes(),
		Run: func(service S) (err error) {
			response, err = op.run(service, ctx, request)
			return err
		},
		Encode: func() ([]byte, error) { return codec.Marshal(&request) },
		Decode: func(data []byte) error {
			if err := codec.Unmarshal(data, &response); err != nil {
				return fmt.Errorf("the runner is of another version (%w); run: sched restart", err)
			}
			return nil
		},
	})
	return response, err
}
