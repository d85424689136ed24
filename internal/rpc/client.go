package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/sched/sched/internal/codec"
)

// handshakeTimeout limits the wait for the Hello of a runner that is starting or suspended.
const handshakeTimeout = 15 * time.Second

// Errors that Client.Do returns before it has sent the request.
var (
	// ErrNotListening means that no runner is listening on the socket.
	ErrNotListening = errors.New("no runner is listening")
	// ErrHandshakeTimeout means that the runner sent no Hello within handshakeTimeout.
	ErrHandshakeTimeout = errors.New("the runner does not answer")
)

// Client is a Conn to the socket at Path. It connects on demand and is safe for concurrent use.
type Client[S any] struct {
	Path string
	// CheckHello, if not nil, rejects a server by returning an error.
	CheckHello func(Hello) error

	mu   sync.Mutex
	idle []*clientConn
}

type clientConn struct {
	conn    *net.UnixConn
	decoder *cbor.Decoder
}

// Do implements Conn. If the connection fails after the request was sent, Do retries an idempotent call and
// otherwise returns ErrInterrupted.
func (c *Client[S]) Do(ctx context.Context, call *Call[S]) error {
	for ctx.Err() == nil {
		l := c.takeIdleConn()
		if l == nil {
			var err error
			if l, err = c.dial(ctx); err != nil {
				return err
			}
		}
		body, err := call.Encode()
		if err != nil {
			c.putIdleConn(l)
			return err
		}
		reply, sent, err := l.roundTrip(ctx, request{call.Name, body})
		if err != nil {
			l.conn.Close()
			if sent && !call.Idempotent && ctx.Err() == nil {
				return ErrInterrupted
			}
			continue
		}
		c.putIdleConn(l)
		if reply.Failure == nil {
			return call.Decode(reply.Body)
		}
		if !call.Idempotent || !errors.Is(reply.Failure, ErrInterrupted) {
			return reply.Failure
		}
	}
	return ctx.Err()
}

func (l *clientConn) roundTrip(ctx context.Context, next request) (reply response, sent bool, err error) {
	defer context.AfterFunc(ctx, func() { l.conn.Close() })()
	if err := codec.NewEncoder(l.conn).Encode(next); err != nil {
		return reply, false, err
	}
	err = l.decoder.Decode(&reply)
	return reply, true, err
}

func (c *Client[S]) dial(ctx context.Context) (*clientConn, error) {
	if _, err := os.Lstat(c.Path); errors.Is(err, os.ErrNotExist) {
		return nil, ErrNotListening
	}
	var conn *net.UnixConn
	err := withAddress(c.Path, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	// EAGAIN means that the listen backlog is full. The caller then finds the store locked and retries.
	for _, errno := range []error{syscall.ENOENT, syscall.ECONNREFUSED, syscall.ENOTSOCK, syscall.EAGAIN} {
		if errors.Is(err, errno) {
			return nil, ErrNotListening
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the runner: %w", err)
	}
	l := &clientConn{conn, codec.NewDecoder(conn)}
	if err := c.handshake(ctx, l); err != nil {
		conn.Close()
		return nil, err
	}
	return l, nil
}

func (c *Client[S]) handshake(ctx context.Context, l *clientConn) error {
	if !isSameUser(l.conn) {
		return fmt.Errorf("the runner at %s belongs to another user; run sched as that user, or choose another --home", c.Path)
	}
	handshakeCtx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(handshakeCtx, func() { l.conn.Close() })()
	var hello Hello
	switch err := l.decoder.Decode(&hello); {
	case ctx.Err() != nil:
		return ctx.Err()
	case handshakeCtx.Err() != nil:
		return ErrHandshakeTimeout
	case err != nil:
		return ErrNotListening // The server was shutting down.
	case c.CheckHello != nil:
		return c.CheckHello(hello)
	}
	return nil
}

func (c *Client[S]) takeIdleConn() (l *clientConn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.idle) - 1; last >= 0 {
		l, c.idle = c.idle[last], c.idle[:last]
	}
	return l
}

func (c *Client[S]) putIdleConn(l *clientConn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, l)
}

// Close closes the idle connections.
func (c *Client[S]) Close() {
	for l := c.takeIdleConn(); l != nil; l = c.takeIdleConn() {
		l.conn.Close()
	}
}
