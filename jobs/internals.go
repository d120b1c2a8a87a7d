package jobs

// This file holds all that leans on Asynq's internals: the keys that its scripts take and the names
// of its keys. Its tests fail if an upgrade changes either.

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/wake"
)

const keyAllQueues = "asynq:queues"

func queueKey(queue, name string) string { return "asynq:{" + queue + "}:" + name }

// scriptKeys returns the first two keys of a script, by which Asynq's can be told apart.
func scriptKeys(cmd redis.Cmder) (first, second string) {
	if args := cmd.Args(); len(args) >= 5 && strings.HasPrefix(cmd.Name(), "eval") { // EVALSHA, script, count, keys…
		first, _ = args[3].(string)
		second, _ = args[4].(string)
	}
	return first, second
}

// slots is how a gate reserves room for a task. The task's handler releases it.
type slots interface {
	Acquire(ctx context.Context) error
	TryAcquire() bool
	Release()
	// Room is how many more agents could start, if each reserved slot is for one.
	Room() int
	AwaitRoom(ctx context.Context) error
}

// A gate is a go-redis hook that turns Asynq's polling into waiting. It answers the dequeue of an
// empty queue itself, and while all are empty it holds that answer back until Redis says that one
// is not. It dequeues nothing while the worker has no free slot, and nothing from the pool while it
// has no room for an agent. And where Asynq would take one
// task per round trip, it takes all that are waiting and have a slot.
type gate struct {
	queues int
	slots  slots
	client *redis.Client
	// waiter has connections of its own, since closing it is the only way to end a blocked read.
	waiter   *redis.Client
	ctx      context.Context
	cancel   context.CancelFunc
	watchers sync.WaitGroup
	woken    chan struct{}
	// holding is full while tasks that have left their queue may not have reached Asynq.
	holding chan struct{}

	mu    sync.Mutex
	empty map[string]bool

	// Asynq dequeues from one goroutine, which owns these.
	reserved  int
	backlog   map[string]int
	taken     []any
	fruitless int
}

const (
	blockFor   = 5 * time.Second
	errorPause = 250 * time.Millisecond
	maxTaken   = 64
)

func newGate(client, waiter *redis.Client, queues int, slots slots) *gate {
	g := &gate{
		queues: queues, slots: slots, client: client, waiter: waiter,
		woken: make(chan struct{}, 1), holding: make(chan struct{}, 1), empty: map[string]bool{}, backlog: map[string]int{},
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g
}

func (*gate) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*gate) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (g *gate) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		script, _ := cmd.(*redis.Cmd)
		switch first, second := scriptKeys(cmd); {
		case strings.HasSuffix(first, ":pending") && strings.HasSuffix(second, ":paused"):
			return g.dequeue(ctx, first, script)
		case strings.HasSuffix(second, ":pending") && (strings.HasSuffix(first, ":scheduled") || strings.HasSuffix(first, ":retry")):
			// This one moves due tasks, every second. Mostly there are none, and the embedded store
			// is slow to run a script.
			if exists := redis.NewIntCmd(ctx, "exists", first); next(ctx, exists) == nil && exists.Val() == 0 {
				script.SetVal(int64(0))
				return nil
			}
		}
		return next(ctx, cmd)
	}
}

// dequeue may answer with a task of another queue than Asynq asked for, as a task names its own.
func (g *gate) dequeue(ctx context.Context, pending string, script *redis.Cmd) error {
	err := error(redis.Nil)
	if len(g.taken) == 0 {
		if !g.admits(pending) {
			return err
		}
		err = cmp.Or(g.take(ctx, pending, script), err)
	}
	if len(g.taken) > 0 {
		script.SetVal(g.taken[0])
		g.taken, err = g.taken[1:], nil
	}
	if len(g.taken) == 0 {
		<-g.holding
	}
	return err
}

// admits never admits a dequeue that had to wait, as the lease in its arguments would be stale.
// Asynq comes straight back with a fresh one.
func (g *gate) admits(pending string) bool {
	g.mu.Lock()
	empty, allEmpty := g.empty[pending], len(g.empty) == g.queues
	g.mu.Unlock()
	switch {
	case g.ctx.Err() != nil:
		time.Sleep(time.Millisecond) // Asynq is about to be told to stop
	case allEmpty:
		g.unreserve()
		select {
		case <-g.woken:
		case <-g.ctx.Done():
		}
	case empty:
	case g.room(pending) <= 0:
		g.unreserve()
		g.skipUntil(pending, func() { _ = g.slots.AwaitRoom(g.ctx) }) // fails only once the gate is shut
	case g.slots == nil || g.reserve(min(g.backlog[pending], g.room(pending))):
		return wake.Signal(g.holding) // a try-lock, released when Asynq has the last of the tasks taken
	case g.slots.Acquire(g.ctx) == nil:
		g.reserved++
	}
	return false
}

// room is the most tasks to take from a queue at once. Each of the pool's may need a new agent.
func (g *gate) room(pending string) int {
	if g.slots == nil || !strings.HasPrefix(pending, "asynq:{"+prefixPoolQueue) {
		return maxTaken
	}
	return min(g.reserved+g.slots.Room(), maxTaken)
}

// take runs the dequeue script once for each task that was waiting at the last look and has a slot.
func (g *gate) take(ctx context.Context, pending string, script *redis.Cmd) error {
	pipe := g.client.Pipeline()
	tasks := make([]*redis.Cmd, max(g.reserved, 1))
	for i := range tasks {
		tasks[i] = pipe.Do(ctx, script.Args()...)
	}
	left := pipe.LLen(ctx, pending)
	_, err := pipe.Exec(ctx)
	for _, task := range tasks {
		if task.Err() == nil {
			g.taken, g.reserved, g.fruitless = append(g.taken, task.Val()), max(g.reserved-1, 0), 0
		}
	}
	g.unreserve()
	switch g.backlog[pending] = int(left.Val()); {
	case errors.Is(err, redis.Nil), err == nil && left.Val() == 0:
		g.watch(pending)
	case err != nil && len(g.taken) == 0 && !redis.HasErrorPrefix(err, "NOSCRIPT"):
		g.pause(errorPause) // Asynq would try again at once
	}
	return err
}

// reserve takes free slots until it has n, and reports whether it has any.
func (g *gate) reserve(n int) bool {
	for g.reserved < max(n, 1) && g.slots.TryAcquire() {
		g.reserved++
	}
	return g.reserved > 0
}

func (g *gate) unreserve() {
	for ; g.reserved > 0; g.reserved-- {
		g.slots.Release()
	}
}

// watch marks a queue as empty until it has a task. Moving a list's last entry to its own end
// changes nothing and blocks while there is none, which covers new and scheduled tasks alike.
func (g *gate) watch(pending string) {
	g.fruitless++
	spinning := g.fruitless > 100 // as on a queue that someone paused with Asynq's own tools
	g.skipUntil(pending, func() {
		err := error(redis.Nil)
		for errors.Is(err, redis.Nil) && g.ctx.Err() == nil {
			err = g.waiter.BLMove(g.ctx, pending, pending, "RIGHT", "RIGHT", blockFor).Err()
		}
		if err != nil || spinning {
			g.pause(errorPause)
		}
	})
}

// skipUntil counts a queue as empty until wait returns.
func (g *gate) skipUntil(pending string, wait func()) {
	g.mu.Lock()
	g.empty[pending] = true
	g.mu.Unlock()
	g.watchers.Go(func() {
		wait()
		g.mu.Lock()
		delete(g.empty, pending)
		g.mu.Unlock()
		wake.Signal(g.woken)
	})
}

func (g *gate) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-g.ctx.Done():
	}
}

// shut stops a server's dequeuing for good.
func (g *gate) shut(server *asynq.Server) {
	g.cancel()
	g.holding <- struct{}{}
	server.Stop()
	_ = g.waiter.Close() // nothing was written through it
	g.watchers.Wait()
	g.unreserve()
}

// listQueues makes queues known to the monitor and the inspector. Asynq's client does that only once
// in its life, so a queue that was removed would otherwise stay unlisted.
func (d *Dispatcher) listQueues(ctx context.Context, queues []string) error {
	return d.redis.SAdd(ctx, keyAllQueues, queues).Err()
}

// removeQueue deletes a dead worker's queue. Asynq refuses while tasks are active, and only a server
// of that very queue would ever recover them.
func (d *Dispatcher) removeQueue(ctx context.Context, queue string) error {
	active, err := d.redis.LRange(ctx, queueKey(queue, "active"), 0, -1).Result()
	if err != nil {
		return err
	}
	keys := []string{queueKey(queue, "active"), queueKey(queue, "processed"), queueKey(queue, "failed")}
	for _, id := range active {
		keys = append(keys, queueKey(queue, "t:"+id))
	}
	for day := range 91 { // Asynq keeps its daily counters for 90 days
		date := time.Now().UTC().AddDate(0, 0, -day).Format(time.DateOnly)
		keys = append(keys, queueKey(queue, "processed:"+date), queueKey(queue, "failed:"+date))
	}
	if err := d.redis.Del(ctx, keys...).Err(); err != nil {
		return err
	}
	if err := d.inspector.DeleteQueue(queue, true); !errors.Is(err, asynq.ErrQueueNotFound) {
		return err
	}
	return nil
}

// expiringHistory is a go-redis hook for the scheduler's client. Asynq deletes a scheduler's history
// only when it shuts down in order, so each process that was killed would leave its own for ever.
type expiringHistory struct{ store.TimeoutHook }

func (h expiringHistory) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return h.TimeoutHook.ProcessHook(func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if key, _ := scriptKeys(cmd); strings.HasPrefix(key, "asynq:scheduler_history:") {
			_ = next(ctx, redis.NewBoolCmd(ctx, "expire", key, 24*60*60)) // the next entry tries again
		}
		return err
	})
}
