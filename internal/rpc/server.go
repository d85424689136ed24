package rpc

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/sched/sched/internal/codec"
)

const (
	// acceptRetryDelay is the delay after a failed accept, such as when descriptors are exhausted.
	acceptRetryDelay = 50 * time.Millisecond
	// closeWriteTimeout limits the write of a response while the server is closing.
	closeWriteTimeout = 2 * time.Second
)

// Listen creates the socket at path, replacing a stale one. The caller must hold the runner lock. Closing the
// listener does not remove the socket file.
func Listen(path string) (listener *net.UnixListener, err error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	err = withAddress(path, func(address *net.UnixAddr) error {
		listener, err = net.ListenUnix("unix", address)
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// Handler executes encoded requests.
type Handler interface {
	Handle(ctx context.Context, op string, request []byte) ([]byte, error)
}

// Server serves each connection in separate goroutines, so a stalled client blocks no other.
type Server struct {
	listener   *net.UnixListener
	handler    Handler
	hello      Hello
	closing    context.Context
	close      context.CancelFunc
	goroutines sync.WaitGroup
}

// Serve starts serving on listener, which the caller must close.
func Serve(listener *net.UnixListener, handler Handler, hello Hello) *Server {
	s := &Server{listener: listener, handler: handler, hello: hello}
	s.closing, s.close = context.WithCancel(context.Background())
	s.goroutines.Go(s.acceptLoop)
	return s
}

// Close completes the requests already sent and makes later sends fail. Connections that have not been accepted
// stay in the listen backlog.
func (s *Server) Close() {
	s.close()
	_ = s.listener.SetDeadline(time.Now()) // It fails only if listener is closed, which also ends acceptLoop.
	s.goroutines.Wait()
}

func (s *Server) acceptLoop() {
	for s.closing.Err() == nil {
		conn, err := s.listener.AcceptUnix()
		switch {
		case err == nil:
			s.goroutines.Go(func() { s.serveConn(conn) })
		case errors.Is(err, net.ErrClosed):
			return
		case s.closing.Err() == nil:
			time.Sleep(acceptRetryDelay)
		}
	}
}

func (s *Server) serveConn(conn *net.UnixConn) {
	defer conn.Close()
	encoder := codec.NewEncoder(conn)
	if !isSameUser(conn) || encoder.Encode(s.hello) != nil {
		return
	}
	defer context.AfterFunc(s.closing, func() {
		_ = conn.CloseRead()
		_ = conn.SetWriteDeadline(time.Now().Add(closeWriteTimeout))
	})()

	// Keep reading during an operation, to cancel it when the client disconnects.
	client, cancelClient := context.WithCancel(context.Background())
	defer cancelClient()
	requests := make(chan request)
	go func() {
		defer close(requests)
		for decoder := codec.NewDecoder(conn); ; {
			var next request
			if decoder.Decode(&next) != nil {
				if s.closing.Err() == nil {
					cancelClient()
				}
				return
			}
			select {
			case requests <- next:
			case <-client.Done():
				return
			}
		}
	}()
	for next := range requests {
		var reply response
		var err error
		if reply.Body, err = s.handler.Handle(client, next.Op, next.Body); err != nil {
			reply.Failure = newWireError(err)
		}
		if s.closing.Err() != nil {
			_ = conn.SetWriteDeadline(time.Now().Add(closeWriteTimeout))
		}
		if encoder.Encode(reply) != nil {
			return
		}
	}
}
