// Package embedded is the store that needs no server: miniredis inside the process, with no
// listener, and a bbolt file that keeps what has to outlive it.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/oar-relay/oar/internal/batch"
	"github.com/oar-relay/oar/internal/store"
)

// expiryInterval is how often keys are aged. miniredis's own clock would sort every key on every access.
const expiryInterval = 5 * time.Second

// A Server is an embedded store.
type Server struct {
	memory  *miniredis.Miniredis
	db      *bbolt.DB
	saves   batch.Queue[[]store.Write]
	closed  chan struct{}
	running sync.WaitGroup
}

// Open loads the store in a file, or creates it.
func Open(path string) (*Server, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout: 500 * time.Millisecond, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another oar process is using %s: stop it, or give this one its own OAR_DATA_DIR", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	s := &Server{memory: miniredis.NewMiniRedis(), db: db, closed: make(chan struct{})}
	if err := s.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot read %s: %w", path, err), db.Close())
	}
	s.saves.Run, s.saves.MaxSize = s.saveGroup, maxGroupBytes
	s.running.Go(s.expireKeys)
	return s, nil
}

// Backend returns the server as a store's backend.
func (s *Server) Backend() store.Backend {
	return store.Backend{Journal: s, Connect: func() *redis.Client {
		return redis.NewClient(&redis.Options{
			Addr:   "127.0.0.1:0", // never dialled, but a name would be looked up
			Dialer: s.dial, Protocol: 2, DisableIdentity: true, PoolSize: store.PoolSize,
			// Nothing gets lost in memory, and a process that was suspended must not think so.
			ReadTimeout: -1, WriteTimeout: -1,
		})
	}}
}

func (s *Server) dial(context.Context, string, string) (net.Conn, error) {
	select {
	case <-s.closed:
		return nil, net.ErrClosed
	default:
	}
	conn, err := s.memory.Dial()
	if err != nil {
		return nil, err
	}
	return newEagerConn(conn), nil
}

func (s *Server) expireKeys() {
	for {
		select {
		case <-time.After(expiryInterval):
			s.memory.FastForward(expiryInterval)
		case <-s.closed:
			return
		}
	}
}

// Close releases the file. Everything that was acknowledged is on disk already.
func (s *Server) Close() error {
	close(s.closed)
	s.running.Wait()
	s.memory.Close()
	return s.db.Close()
}
