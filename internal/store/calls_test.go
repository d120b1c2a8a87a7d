package store_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/store"
)

func TestCallsThatWaitHoldNoConnection(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		const calls = 2 * store.PoolSize
		var client *redis.Client
		backend := b.backend
		backend.Connect = func() *redis.Client {
			client = b.backend.Connect()
			return client
		}
		b.Store = openStore(t, backend)

		ctx, stop := context.WithTimeout(t.Context(), relaytest.Patience)
		var inbox sync.WaitGroup
		defer inbox.Wait()
		defer stop()
		listening, asked, release := make(chan struct{}), make(chan struct{}, calls), make(chan struct{})
		inbox.Go(func() {
			b.other.Listen(ctx, worker, store.Inbox{WakeAll: sync.OnceFunc(func() { close(listening) }), Answer: func(ctx context.Context, call store.Call) (any, error) {
				asked <- struct{}{}
				select {
				case <-release:
				case <-ctx.Done():
				}
				return call.Argument, nil
			}})
		})
		<-listening

		callers, calling := errgroup.WithContext(ctx)
		for i := range calls {
			callers.Go(func() error {
				var result string
				if err := b.Call(calling, worker, "echo", strconv.Itoa(i), &result); err != nil || result == strconv.Itoa(i) {
					return err
				}
				return fmt.Errorf("call %d got the answer %s", i, result)
			})
			select {
			case <-asked:
			case <-calling.Done():
				require.FailNow(t, "a call did not reach the worker", "call %d: %v", i, callers.Wait())
			}
		}
		b.send(b.create(nil), "a commit goes through")
		assert.Eventually(t, func() bool {
			pool := client.PoolStats()
			return pool.IdleConns == pool.TotalConns
		}, relaytest.Patience, time.Millisecond)

		close(release)
		require.NoError(t, callers.Wait())
	})
}
