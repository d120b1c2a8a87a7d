package session

import (
	"sync"
	"time"
)

// An awakeClock leaves out the time for which the process was suspended. Its agents were too, so
// their silence then means nothing.
type awakeClock struct {
	mu      sync.Mutex
	elapsed time.Duration
	seen    time.Time
	timer   *time.Timer
}

const (
	clockTick = 2 * time.Second
	// longestTick is the most that can pass between two ticks of a process that is running.
	longestTick = 2 * clockTick
)

func newAwakeClock() *awakeClock {
	c := &awakeClock{seen: time.Now(), elapsed: 1} // never 0, which callers use for "not set"
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(clockTick, c.tick)
	return c
}

func (c *awakeClock) tick() {
	c.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Reset(clockTick)
	}
}

func (c *awakeClock) now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if passed := now.Sub(c.seen); passed <= longestTick {
		c.elapsed += passed
	}
	c.seen = now
	return c.elapsed
}

func (c *awakeClock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer.Stop()
	c.timer = nil
}
