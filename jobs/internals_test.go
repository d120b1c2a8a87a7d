package jobs_test

import (
	"bytes"
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// A counter counts the scripts that reach the wire.
type counter struct {
	store.TimeoutHook
	scripts atomic.Int64
}

type countedConn struct {
	net.Conn
	counter *counter
}

func (c countedConn) Write(p []byte) (int, error) {
	c.counter.scripts.Add(int64(bytes.Count(p, []byte("evalsha"))))
	return c.Conn.Write(p)
}

func (c *counter) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		return countedConn{conn, c}, err
	}
}

func (*counter) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func TestAnIdleWorkerDoesNotPollAndYetStartsATurnAtOnce(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		api := w.API()
		wire := &counter{}
		w.Hook = wire
		w.Worker()
		c := api.Create(nil)
		for _, idle := range []time.Duration{time.Minute + 300*time.Millisecond, time.Minute + 777*time.Millisecond} {
			before := wire.scripts.Load()
			time.Sleep(idle)
			assert.Less(t, wire.scripts.Load()-before, int64(100), "heartbeats and janitor passes only: a poll each second would add 120")

			message := c.Reach(c.Send("hi"), turn.Done) // from the pool's queue, and then from the worker's
			assert.Equal(t, message.CreatedAt, message.FinishedAt)
		}
	})
}

func TestAWorkerTakesABacklogOnlyAsFarAsItHasSlots(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		inspector := asynq.NewInspectorFromRedisClient(w.Redis)
		require.NoError(t, inspector.PauseQueue("pool:test"))
		for range 20 {
			relay.Create(nil).Send("/sleep 1m")
		}
		require.NoError(t, inspector.UnpauseQueue("pool:test"))
		for _, want := range []turn.Counts{{Processing: 8, Pending: 12}, {Processing: 8, Pending: 4}, {Processing: 4}, {}} {
			time.Sleep(time.Second)
			assert.Equal(t, want, relay.Counts())
			assert.EqualValues(t, want.Pending, w.Redis.LLen(t.Context(), "asynq:{pool:test}:pending").Val(), "the rest is left to other workers")
			time.Sleep(time.Minute)
		}
	})
}

func TestAQueueThatWasPausedBehindTheRelaysBackIsNotSpunOn(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		wire := &counter{}
		w.Hook = wire
		c := w.Serve().Create(nil)
		inspector := asynq.NewInspectorFromRedisClient(w.Redis)
		require.NoError(t, inspector.PauseQueue("pool:test"))
		message := c.Send("hi")
		time.Sleep(10 * time.Second)
		assert.Less(t, wire.scripts.Load(), int64(300))

		require.NoError(t, inspector.UnpauseQueue("pool:test"))
		c.Reach(message, turn.Done)
	})
}

func TestAWorkerThatHasGoneLeavesNoKeyBehind(t *testing.T) {
	for name, end := range map[string]func(*rt.Node){"shut down": func(n *rt.Node) { n.Stop(0) }, "died": (*rt.Node).Cut} {
		t.Run(name, func(t *testing.T) {
			rt.Virtual(t, func(t *testing.T, w *rt.World) {
				api, worker := w.API(), w.Worker()
				c := api.Create(nil)
				c.Queue("from the pool's queue")
				c.Queue("from the worker's queue")
				c.Reach(c.Queue("/sleep 5m"), turn.Running)
				require.NotEmpty(t, w.Redis.Keys(t.Context(), "asynq:{worker:*").Val())
				time.Sleep(20 * time.Second)

				end(worker)
				time.Sleep(80 * time.Second)
				assert.Empty(t, w.Redis.Keys(t.Context(), "asynq:{worker:*").Val())
				assert.Empty(t, w.Redis.Keys(t.Context(), "oar:heartbeat:*").Val())
				histories := w.Redis.Keys(t.Context(), "asynq:scheduler_history:*").Val()
				require.NotEmpty(t, histories)
				for _, key := range histories {
					assert.Positive(t, w.Redis.TTL(t.Context(), key).Val(), "a janitor's history expires")
				}
			})
		})
	}
}
