// Package batch lets concurrent callers share one slow call, such as a round trip or a sync to disk.
// A lone caller waits for nothing: a batch is whatever came while the last one ran.
package batch

import (
	"errors"
	"sync"
	"time"
)

// ErrBusy means that an item was given up without being run.
var ErrBusy = errors.New("too many writes are waiting for the store")

// A Queue runs batches of items, one at a time and in order. It has a goroutine only while it has work.
type Queue[T any] struct {
	// Run does the work. Its error goes to every caller in the batch.
	Run func(items []T) error
	// MaxSize bounds the sum of a batch's sizes. An item that is larger runs alone.
	MaxSize int
	// Patience, if set, is how long a batch may wait for those before it.
	Patience time.Duration
	// Pause, if set, says how long the next batch gathers after one of n items.
	Pause func(n int) time.Duration

	mu      sync.Mutex
	waiting []*Batch[T]
	running bool
}

// A Batch is the items that run together.
type Batch[T any] struct {
	items    []T
	size     int
	joinedAt time.Time
	done     chan struct{}
	err      error
}

// Wait returns once the batch has run, so its items are their callers' again.
func (b *Batch[T]) Wait() error {
	<-b.done
	return b.err
}

// Add puts an item into the newest batch that has room.
func (q *Queue[T]) Add(item T, size int) *Batch[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := len(q.waiting); n == 0 || q.waiting[n-1].size+size > q.MaxSize {
		q.waiting = append(q.waiting, &Batch[T]{done: make(chan struct{})})
	}
	b := q.waiting[len(q.waiting)-1]
	b.items, b.size, b.joinedAt = append(b.items, item), b.size+size, time.Now()
	if !q.running {
		q.running = true
		go q.drain()
	}
	return b
}

func (q *Queue[T]) drain() {
	for b, behind := q.next(); b != nil; b, behind = q.next() {
		if q.Patience > 0 && time.Since(b.joinedAt) > q.Patience {
			b.err = ErrBusy
		} else {
			b.err = q.Run(b.items)
		}
		close(b.done)
		if q.Pause != nil && !behind {
			time.Sleep(q.Pause(len(b.items)))
		}
	}
}

// next returns the oldest batch, and whether there is another behind it.
func (q *Queue[T]) next() (b *Batch[T], behind bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.running = len(q.waiting) > 0; q.running {
		b, q.waiting[0], q.waiting = q.waiting[0], nil, q.waiting[1:]
	}
	return b, len(q.waiting) > 0
}
