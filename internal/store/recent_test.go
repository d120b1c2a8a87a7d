package store_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// A tripCounter counts the pipelines, which is how the store reads.
type tripCounter struct {
	store.TimeoutHook
	reads atomic.Int64
}

func (c *tripCounter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		c.reads.Add(1)
		return next(ctx, cmds)
	}
}

// afterATurn runs a test on a conversation whose last commit was its worker's, while the clock stands still.
func afterATurn(t *testing.T, test func(t *testing.T, b *bench, id string, wire *tripCounter)) {
	t.Helper()
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		wire := &tripCounter{}
		b := newBench(t, hooked(world.Backend(), wire))
		id := b.create(nil)
		b.apply(id, turn.Send{Key: "first", Text: "hi"})
		b.apply(id, turn.Finish{Attempt: b.claim(id).Attempt})
		test(t, b, id, wire)
	})
}

func TestAWorkerRunsATurnOnAWarmAgentWithoutReading(t *testing.T) {
	afterATurn(t, func(t *testing.T, b *bench, id string, wire *tripCounter) {
		time.Sleep(time.Second)
		before := wire.reads.Load()
		dispatch := b.apply(id, turn.Send{Key: "second", Text: "again"}).Dispatched
		attempt := turn.Attempt{Seq: dispatch.Seq, Token: store.Nonce()}
		b.apply(id, turn.Claim{Attempt: attempt, Dispatch: dispatch.ID, Worker: worker})
		b.apply(id, turn.Finish{Attempt: attempt, Reply: "done"})
		assert.Equal(t, before, wire.reads.Load())

		message := b.page(id, "", 1).Items[0]
		assert.Equal(t, "again", message.Text)
		assert.Equal(t, "done", message.Reply)
		assert.WithinDuration(t, time.Now(), message.FinishedAt, 0)
	})
}

func TestAWorkerSeesWhatAnotherProcessDidSinceItsLastCommit(t *testing.T) {
	send := func(t *testing.T, b *bench, id string) *turn.Outcome {
		outcome, err := b.other.Apply(t.Context(), id, turn.Send{Key: "elsewhere", Text: "from elsewhere"})
		require.NoError(t, err)
		return outcome
	}
	for name, test := range map[string]func(*testing.T, *bench, string){
		"a change builds on it": func(t *testing.T, b *bench, id string) {
			send(t, b, id)
			b.send(id, "from here")
			assert.Equal(t, []string{"hi", "from elsewhere", "from here"}, texts(b.page(id, "", 10).Items))
		},
		"a command that would have done nothing": func(t *testing.T, b *bench, id string) {
			claim := turn.Claim{Attempt: turn.Attempt{Seq: 2, Token: store.Nonce()}, Dispatch: send(t, b, id).Dispatched.ID, Worker: worker}
			assert.Equal(t, claim.Token, b.apply(id, claim).State.Fence())
		},
		"a command that would have been refused": func(t *testing.T, b *bench, id string) {
			assert.Equal(t, turn.Cancelled, b.apply(id, turn.Cancel{MessageID: turn.MessageID(send(t, b, id).Message.ID)}).Message.State)
		},
		"a pause of the relay": func(t *testing.T, b *bench, id string) {
			require.NoError(t, b.other.ChangeSettings(t.Context(), store.SettingsChange{Paused: new(true)}))
			assert.NotNil(t, b.send(id, "held").Parked)
		},
	} {
		t.Run(name, func(t *testing.T) {
			afterATurn(t, func(t *testing.T, b *bench, id string, _ *tripCounter) { test(t, b, id) })
		})
	}
}

func TestAWorkerKnowsAKeyThatItsLastCommitDidNotTouch(t *testing.T) {
	afterATurn(t, func(t *testing.T, b *bench, id string, _ *tripCounter) {
		assert.Equal(t, 1, b.apply(id, turn.Send{Key: "first", Text: "hi"}).Message.Seq)
		assert.Len(t, b.page(id, "", 10).Items, 1)
	})
}

func TestACommitThatConflictsSpoilsNoOtherOfItsBatch(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		hook := &interloper{}
		b := newBench(t, hooked(world.Backend(), hook))
		ids := []string{b.create(nil), b.create(nil), b.create(nil), b.create(nil)}
		held := make(chan struct{})
		hook.armed.Store(new(func() { <-held }))
		var sends sync.WaitGroup
		for i, id := range ids { // all but the first gather behind it
			sends.Go(func() { b.send(id, strconv.Itoa(i)) })
			synctest.Wait()
		}
		_, err := b.other.Apply(t.Context(), ids[2], turn.Send{Text: "meanwhile"})
		require.NoError(t, err)
		close(held)
		sends.Wait()

		for i, want := range [][]string{{"0"}, {"1"}, {"meanwhile", "2"}, {"3"}} {
			assert.Equal(t, want, texts(b.page(ids[i], "", 10).Items))
		}
		assert.Equal(t, turn.Counts{Pending: 5}, b.counts())
	})
}
