package relaytest

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A link is one process's way to Redis, as a go-redis hook. It can be cut.
type link struct {
	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

var errCut = errors.New("the link to Redis is cut")

func (l *link) set(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut = cut; cut {
		for _, conn := range l.conns {
			_ = conn.Close() // it may be closed already
		}
		l.conns = nil
	}
}

func (l *link) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.cut {
			return nil, errCut
		}
		conn, err := next(ctx, network, addr)
		if err == nil {
			l.conns = append(l.conns, conn)
		}
		return conn, err
	}
}

func (*link) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (*link) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
