package session

import (
	"context"
	"sync"

	"github.com/oar-relay/oar/internal/wake"
)

// Slots limits how many turns a worker works on at once.
type Slots struct {
	mu    sync.Mutex
	free  int
	freed chan struct{}
}

func newSlots(n int) *Slots { return &Slots{free: n, freed: make(chan struct{}, 1)} }

// Acquire waits for a free slot. Only one goroutine may call it.
func (s *Slots) Acquire(ctx context.Context) error {
	for !s.TryAcquire() {
		select {
		case <-s.freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// TryAcquire takes a slot if one is free.
func (s *Slots) TryAcquire() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free <= 0 {
		return false
	}
	s.free--
	return true
}

// seize takes a slot even if none is free: an agent that has its answer cannot be made to wait.
// No new turn starts until the count is back under the limit.
func (s *Slots) seize() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free--
}

// Release frees a slot.
func (s *Slots) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	wake.Signal(s.freed)
}
