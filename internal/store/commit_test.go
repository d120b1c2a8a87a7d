package store_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

func TestSendsThatRaceWithOneKeyAreOneMessage(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(nil)
		var sends sync.WaitGroup
		for i := range 100 {
			sends.Go(func() {
				key := strconv.Itoa(i / 4)
				outcome, err := []*store.Store{b.Store, b.other}[i%2].Apply(t.Context(), id, turn.Send{Key: key, Text: key})
				if assert.NoError(t, err) {
					assert.Equal(t, key, outcome.Message.Text)
				}
			})
		}
		sends.Wait()
		assert.Len(t, b.page(id, "", 500).Items, 25)
		assert.Equal(t, turn.Counts{Pending: 25}, b.counts())
	})
}

func TestOfACancelAndAClaimThatRaceExactlyOneHolds(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		for range 30 {
			id := b.create(nil)
			message := b.send(id, "hi")
			claim := turn.Claim{Attempt: turn.Attempt{Seq: 1, Token: store.Nonce()}, Dispatch: b.state(id).Dispatch.ID, Worker: worker}
			cancelled := make(chan error)
			go func() {
				_, err := b.other.Apply(t.Context(), id, turn.Cancel{MessageID: turn.MessageID(message.ID)})
				cancelled <- err
			}()
			if b.apply(id, claim).State.Fence() == claim.Token {
				require.ErrorIs(t, <-cancelled, turn.ErrProcessing)
				require.Equal(t, turn.Running, b.message(id, message.ID).State)
			} else {
				require.NoError(t, <-cancelled)
				require.Equal(t, turn.Cancelled, b.message(id, message.ID).State)
			}
		}
	})
}

// repeater sends every script twice, as go-redis does when a reply is lost.
type repeater struct {
	store.TimeoutHook
	between func()
}

func (r *repeater) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "evalsha" && next(ctx, cmd) == nil && r.between != nil {
			r.between()
		}
		return next(ctx, cmd)
	}
}

func hooked(backend store.Backend, hook redis.Hook) store.Backend {
	return store.Backend{Journal: backend.Journal, Connect: func() *redis.Client {
		client := backend.Connect()
		client.AddHook(hook)
		return client
	}}
}

func TestWritesThatAreSentTwiceTakeEffectOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, direct *bench) {
		b := newBench(t, hooked(direct.backend, &repeater{}))
		id := b.create(nil)
		watcher := b.watch(id, "")
		message := b.send(id, "hi")
		running := b.claim(id)
		b.stream(id, running, 0, "one ")
		b.stream(id, running, 4, "two")
		b.apply(id, turn.Note{Attempt: running.Attempt, Remark: turn.Remark{Text: "noted"}})

		assert.Equal(t, "one two", b.message(id, message.ID).Reply)
		assert.Equal(t, 1, b.message(id, message.ID).ActivityCount)
		assert.Equal(t, turn.Counts{Processing: 1}, b.counts())
		assert.Equal(t, []turn.EventType{"message", "conversation", "message", "conversation", "delta", "delta", "activity"}, typesOf(b.caughtUp(id, watcher)))
	})
}

func TestACommitThatIsSentAgainAfterAnotherIsStillRecognised(t *testing.T) {
	direct := newBench(t, redisBackend(t, relaytest.StartRedis(t)))
	id := direct.create(nil)
	direct.send(id, "hi")
	running := direct.claim(id)
	hook := &repeater{}
	repeating := openStore(t, hooked(direct.backend, hook))
	hook.between = sync.OnceFunc(func() { direct.send(id, "meanwhile") })

	_, err := repeating.Apply(t.Context(), id, turn.Note{Attempt: running.Attempt, Remark: turn.Remark{Text: "noted"}})
	require.NoError(t, err)
	assert.Equal(t, 1, direct.message(id, running.MessageID).ActivityCount)
}

func TestAReplacedAttemptCanWriteNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(nil)
		first, second := b.send(id, "first"), b.send(id, "second")
		old := b.claim(id)
		b.stream(id, old, 0, "partial")
		b.apply(id, turn.Kill{})
		b.claim(id)

		require.ErrorIs(t, b.Append(chunk(id, old, 7, " late")).Wait(), turn.ErrReplaced)
		_, err := b.Apply(t.Context(), id, turn.Finish{Attempt: old.Attempt, Reply: "late"})
		require.ErrorIs(t, err, turn.ErrReplaced)
		assert.Equal(t, "partial", b.message(id, first.ID).Reply)
		assert.Empty(t, b.message(id, second.ID).Reply)
	})
}

func TestALateCopyOfAChunkDoesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(nil)
		message := b.send(id, "hi")
		running := b.claim(id)
		watcher := b.watch(id, "")
		first := chunk(id, running, 0, "one ")
		require.NoError(t, b.Append(first).Wait())
		b.stream(id, running, 4, "two")

		require.NoError(t, b.Append(first).Wait())
		assert.Equal(t, "one two", b.message(id, message.ID).Reply)
		assert.Len(t, b.caughtUp(id, watcher), 2)
	})
}

func TestAChunkReplacesWhatStoodFromItsOffsetOn(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(nil)
		message := b.send(id, "hi")
		running := b.claim(id)
		b.stream(id, running, 0, "größer\tfalse start")
		b.stream(id, running, len("größer"), "")
		assert.Equal(t, "größer", b.message(id, message.ID).Reply)
		b.stream(id, running, len("grö"), "ßte\n")
		assert.Equal(t, "größte\n", b.message(id, message.ID).Reply)
	})
}

func TestTheCountsFollowParkingEmptyingAndDeleting(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		busy, long, deleted := b.create(nil), b.create(nil), b.create(nil)
		b.send(busy, "runs")
		b.claim(busy)
		b.send(deleted, "goes")
		for range 250 {
			b.send(long, "waits")
		}
		assert.Equal(t, turn.Counts{Pending: 251, Processing: 1}, b.counts())

		require.NoError(t, b.other.ChangeSettings(t.Context(), store.SettingsChange{Paused: new(true)}))
		b.send(busy, "sent while paused")
		assert.Equal(t, turn.Counts{Parked: 252, Processing: 1}, b.counts())

		b.apply(deleted, turn.Delete{})
		dropped, err := b.Empty(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 252, dropped)
		assert.Equal(t, turn.Counts{}, b.counts())
		assert.Equal(t, turn.Cancelled, b.page(long, "2", 1).Items[0].State)
	})
}

// interloper runs a function just before the first script after it is armed.
type interloper struct {
	store.TimeoutHook
	armed atomic.Pointer[func()]
}

func (i *interloper) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "evalsha" {
			if run := i.armed.Swap(nil); run != nil {
				(*run)()
			}
		}
		return next(ctx, cmd)
	}
}

func TestALargeCommitOnItsWayHoldsUpNoOther(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		hook := &interloper{}
		b := newBench(t, hooked(world.Backend(), hook))
		large, small := b.create(nil), b.create(nil)
		hook.armed.Store(new(func() { b.send(small, "hi") }))

		b.send(large, strings.Repeat("x", turn.MaxTextBytes))
		assert.Equal(t, turn.Counts{Pending: 2}, b.counts())
	})
}

func TestASendThatCrossesAResumeIsNotLeftParked(t *testing.T) {
	onBoth(t, func(t *testing.T, direct *bench) {
		hook := &interloper{}
		b := newBench(t, hooked(direct.backend, hook))
		id := b.create(nil)
		require.NoError(t, b.ChangeSettings(t.Context(), store.SettingsChange{Paused: new(true)}))
		hook.armed.Store(new(func() { assert.NoError(t, b.ChangeSettings(t.Context(), store.SettingsChange{Paused: new(false)})) }))

		b.send(id, "hi")
		assert.Equal(t, turn.Counts{Pending: 1}, b.counts())
		assert.NotNil(t, b.state(id).Dispatch)
	})
}

func TestDeletingLeavesNoKeyOfTheConversation(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(map[string]string{"team": "a"})
		b.send(id, "hi")
		b.stream(id, b.claim(id), 0, "text")
		owed := b.apply(id, turn.Delete{}).CleanUp
		stored, err := b.CleanUps().All(t.Context())
		require.NoError(t, err)
		assert.Equal(t, map[string]turn.CleanUp{owed.Home: *owed}, stored)
		require.NoError(t, b.CleanUps().Delete(t.Context(), owed.Home))

		client := b.backend.Connect()
		defer client.Close()
		assert.ElementsMatch(t, []string{"oar:format", "oar:relay", "oar:workers", "oar:counts", "oar:pool-load", "oar:metrics"}, client.Keys(t.Context(), "*").Val())
		_, err = b.State(t.Context(), id)
		require.ErrorIs(t, err, turn.ErrNoConversation)
	})
}

func TestTheDeadlineIndexHoldsOnlyWhatIsDue(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		idle, queued, running := b.create(nil), b.create(nil), b.create(nil)
		b.send(idle, "done")
		b.apply(idle, turn.Finish{Attempt: b.claim(idle).Attempt})
		b.send(queued, "waits for a worker")
		b.send(running, "runs")
		b.claim(running)

		for after, want := range map[time.Duration][]string{time.Minute: {queued}, 24 * time.Hour: {queued, running}} {
			due, err := b.Due(t.Context(), b.Now().Add(after))
			require.NoError(t, err)
			assert.Equal(t, want, due)
		}
	})
}

func TestADamagedConversationHoldsUpNoOther(t *testing.T) {
	redis := relaytest.StartRedis(t)
	b := newBench(t, redisBackend(t, redis))
	damaged, sound := b.create(nil), b.create(nil)
	b.send(damaged, "hi")
	b.send(sound, "hi")
	require.NoError(t, redis.Client.HSet(t.Context(), "oar:conversation:"+damaged, "state", "{").Err())

	_, err := b.State(t.Context(), damaged)
	require.ErrorIs(t, err, store.ErrCorrupt)
	dropped, err := b.Empty(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, dropped)
}

func TestAWorkerAnswersCallsAndOneThatIsGoneDoesNot(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		var result string
		require.ErrorIs(t, b.Call(t.Context(), worker, "echo", "hi", &result), store.ErrNoAnswer)

		listening := make(chan struct{})
		ctx, stop := context.WithCancel(t.Context())
		var inbox sync.WaitGroup
		defer inbox.Wait()
		defer stop()
		inbox.Go(func() {
			b.other.Listen(ctx, worker, store.Inbox{WakeAll: func() { close(listening) }, Answer: func(_ context.Context, call store.Call) (any, error) {
				if call.Name != "echo" {
					return nil, errors.New("no such call")
				}
				return call.Argument, nil
			}})
		})
		<-listening
		require.NoError(t, b.Call(t.Context(), worker, "echo", "hi", &result))
		assert.Equal(t, "hi", result)
		require.EqualError(t, b.Call(t.Context(), worker, "other", "", &result), "no such call")
	})
}
