package pgtest

import (
	"net"
	"strings"
	"sync"
	"testing"
)

// Direction is the direction of traffic through a Proxy.
type Direction int

// The directions.
const (
	ToServer Direction = iota
	ToClient
)

// Filter returns how many bytes of data to forward immediately. If that is less than len(data), the direction
// stalls until Resume.
type Filter func(direction Direction, data []byte) (forwardCount int)

// Proxy is a TCP proxy in front of a Server that injects network faults.
type Proxy struct {
	server   *Server
	listener net.Listener

	mu      sync.Mutex
	filter  Filter
	resumed chan struct{}
	conns   []net.Conn
}

// Proxy starts a proxy that is closed when t ends.
func (s *Server) Proxy(t testing.TB) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	p := &Proxy{server: s, listener: listener, resumed: make(chan struct{})}
	go p.accept()
	t.Cleanup(func() {
		listener.Close()
		p.CloseConnections()
		p.Resume()
	})
	return p
}

// RewriteURL returns url with the server's address replaced by the proxy's.
func (p *Proxy) RewriteURL(url string) string {
	return strings.Replace(url, p.server.Addr, p.listener.Addr().String(), 1)
}

// Stall applies filter to all connections until Resume.
func (p *Proxy) Stall(filter Filter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.filter = filter
}

// Partition stalls all traffic without closing the connections.
func (p *Proxy) Partition() { p.Stall(func(Direction, []byte) int { return 0 }) }

// Resume ends a stall and forwards the delayed data.
func (p *Proxy) Resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.resumed)
	p.filter, p.resumed = nil, make(chan struct{})
}

// CloseConnections closes all open connections.
func (p *Proxy) CloseConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", p.server.Addr)
		if err != nil {
			client.Close()
			continue
		}
		p.mu.Lock()
		p.conns = append(p.conns, client, server)
		p.mu.Unlock()
		go p.forward(ToServer, client, server)
		go p.forward(ToClient, server, client)
	}
}

func (p *Proxy) forward(direction Direction, from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		forwardCount := n
		p.mu.Lock()
		if p.filter != nil {
			forwardCount = p.filter(direction, buffer[:n])
		}
		resumed := p.resumed
		p.mu.Unlock()
		if _, err = to.Write(buffer[:forwardCount]); err == nil && forwardCount < n {
			<-resumed
			_, err = to.Write(buffer[forwardCount:n])
		}
		if err != nil {
			return
		}
	}
}
