package session

import (
	"context"
	"sync"

	"github.com/oar-relay/oar/internal/wake"
)

// Capacity is what a worker has to give: slots for turns at work, and places for agents. A turn that
// waits on a card holds a place and no slot. An idle agent holds neither, as it is ended to make room.
type Capacity struct {
	slots, places int
	// running has a value for each agent that is up, idle or not, so memory is bounded at every moment.
	running              chan struct{}
	slotFreed, roomFreed chan struct{}

	mu sync.Mutex
	// reserved counts the slots of tasks that are on their way to a session.
	reserved, working, busy int
	// waits counts each agent's open waits for other conversations.
	waits map[*liveAgent]int
}

func newCapacity(slots, places int) *Capacity {
	return &Capacity{
		slots: slots, places: places, running: make(chan struct{}, places), waits: map[*liveAgent]int{},
		slotFreed: make(chan struct{}, 1), roomFreed: make(chan struct{}, 1),
	}
}

// Acquire waits for a free slot, and reserves it. Only one goroutine may call it.
func (c *Capacity) Acquire(ctx context.Context) error { return await(ctx, c.slotFreed, c.TryAcquire) }

// TryAcquire reserves a slot if one is free.
func (c *Capacity) TryAcquire() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	free := c.reserved+c.working < c.slots
	if free {
		c.reserved++
	}
	return free
}

// Release gives back a reserved slot.
func (c *Capacity) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reserved--
	wake.Signal(c.slotFreed)
	wake.Signal(c.roomFreed)
}

// Room is how many more agents could start, if each reserved slot is for one.
func (c *Capacity) Room() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.places - c.busy - c.reserved
}

// AwaitRoom waits until there is Room. Only one goroutine may call it.
func (c *Capacity) AwaitRoom(ctx context.Context) error {
	return await(ctx, c.roomFreed, func() bool { return c.Room() > 0 })
}

func await(ctx context.Context, changed <-chan struct{}, holds func() bool) error {
	for !holds() {
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Exhausted says whether every slot is in use, and whether every place is.
func (c *Capacity) Exhausted() (slots, places bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.working >= c.slots, c.busy >= c.places
}

// spare is how many idle agents there is room for.
func (c *Capacity) spare() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return min(c.slots, c.places-c.busy)
}

// takePlace counts a session as busy, unless every place is taken.
func (c *Capacity) takePlace() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	free := c.busy < c.places
	if free {
		c.busy++
	}
	return free
}

// change counts what a session holds now, even beyond the limits: an agent that has its answer
// cannot be made to wait. Nothing new starts until the counts are back under them.
func (c *Capacity) change(before, now status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.working += count(now.working) - count(before.working)
	c.busy += count(now.busy) - count(before.busy)
	if before.working && !now.working {
		wake.Signal(c.slotFreed)
	}
	if before.busy && !now.busy {
		wake.Signal(c.roomFreed)
	}
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// enter waits until an agent that was evicted for this one is gone.
func (c *Capacity) enter(ctx context.Context) error {
	select {
	case c.running <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Capacity) leave() { <-c.running }

// beginWait lets an agent wait for another conversation, unless every place would then be held by
// one that waits. What they wait for could never start.
func (c *Capacity) beginWait(waiter *liveAgent) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	allowed := c.waits[waiter] > 0 || len(c.waits) < c.places-1
	if allowed {
		c.waits[waiter]++
	}
	return allowed
}

func (c *Capacity) endWait(waiter *liveAgent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waits[waiter]--; c.waits[waiter] == 0 {
		delete(c.waits, waiter)
	}
}
