//go:build linux

package faults

import (
	"bytes"
	"context"
	"net"
	"sync"
)

// A trouble is what a proxy does to connections.
type trouble int

const (
	healthy trouble = iota
	// cut closes connections, new ones too.
	cut
	// stalled holds back both directions, and delivers it all late.
	stalled
	// lossy lets requests through, but closes the connection in place of every few replies.
	lossy
)

const repliesPerLoss = 4

// A proxy forwards loopback connections, and can trouble them.
type proxy struct {
	listener net.Listener
	network  string
	running  sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	target  string
	trouble trouble
	// victim is what the first bytes of a troubled connection contain.
	victim  []byte
	links   map[*link]struct{}
	replies int
}

type link struct {
	client, server net.Conn
	greeting       []byte
}

func (l *link) close() {
	_ = l.client.Close() // either may be closed already
	_ = l.server.Close()
}

func newProxy(network, target string) (*proxy, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{listener: listener, network: network, target: target, links: map[*link]struct{}{}}
	p.changed.L = &p.mu
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	return p, nil
}

func (p *proxy) addr() string { return p.listener.Addr().String() }

func (p *proxy) port() string {
	_, port, _ := net.SplitHostPort(p.addr()) // a listener's address has both
	return port
}

// aim changes where new connections go. An empty target refuses them.
func (p *proxy) aim(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// set troubles the connections whose first bytes contain victim, and heals all others.
func (p *proxy) set(t trouble, victim string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trouble, p.victim = t, []byte(victim)
	for l := range p.links {
		if p.troubleOf(l) == cut {
			l.close()
		}
	}
	p.changed.Broadcast()
}

func (p *proxy) troubleOf(l *link) trouble {
	if bytes.Contains(l.greeting, p.victim) {
		return p.trouble
	}
	return healthy
}

func (p *proxy) close() {
	_ = p.listener.Close() // nothing is written to it
	p.set(cut, "")
	p.running.Wait()
}

func (p *proxy) serve(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	server, err := new(net.Dialer).DialContext(context.Background(), p.network, target)
	if err != nil {
		return
	}
	l := &link{client: client, server: server}
	p.mu.Lock()
	if p.links[l] = struct{}{}; p.troubleOf(l) == cut {
		l.close()
	}
	p.mu.Unlock()

	p.running.Go(func() { p.pump(l, server, client) })
	p.pump(l, client, server)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (p *proxy) pump(l *link, from, to net.Conn) {
	defer l.close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !p.passes(l, buffer[:n], from == l.server) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// passes waits out a stall, and reports whether the data may go on.
func (p *proxy) passes(l *link, data []byte, reply bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.greeting == nil {
		l.greeting = bytes.Clone(data)
	}
	for p.troubleOf(l) == stalled {
		p.changed.Wait()
	}
	if reply && p.troubleOf(l) == lossy {
		p.replies++
		return p.replies%repliesPerLoss != 0
	}
	return p.troubleOf(l) != cut
}
