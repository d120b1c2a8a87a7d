package store

import (
	"context"
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/batch"
)

// locks makes one process's commands on a conversation take turns, so that they do not spoil each
// other's commits. Between processes, the revision does that.
type locks struct {
	mu   sync.Mutex
	held map[string]*lock
}

type lock struct {
	token chan struct{}
	users int
}

func (l *locks) lock(ctx context.Context, key string) (unlock func(), err error) {
	l.mu.Lock()
	entry := l.held[key]
	if entry == nil {
		if l.held == nil {
			l.held = map[string]*lock{}
		}
		entry = &lock{token: make(chan struct{}, 1)}
		l.held[key] = entry
	}
	var timeout <-chan time.Time
	if entry.users++; entry.users > 1 {
		timeout = time.After(2 * Timeout)
	}
	l.mu.Unlock()

	leave := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if entry.users--; entry.users == 0 {
			delete(l.held, key)
		}
	}
	select {
	case entry.token <- struct{}{}:
		return func() { <-entry.token; leave() }, nil
	case <-timeout:
		err = batch.ErrBusy
	case <-ctx.Done():
		err = ctx.Err()
	}
	leave()
	return nil, err
}
