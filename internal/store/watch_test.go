package store_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

func TestFetchingAndThenWatchingLeavesNoGapAndNoRepeat(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(nil)
		b.send(id, "hi")
		running := b.claim(id)
		const chunks = 300
		streamed := make(chan struct{})
		go func() {
			defer close(streamed)
			for i := range chunks {
				assert.NoError(t, b.Append(chunk(id, running, i, "x")).Wait())
			}
		}()
		var replies []string
		var watchers []*store.Watcher
		for range 20 {
			page := b.page(id, "", 1)
			replies, watchers = append(replies, page.Items[0].Reply), append(watchers, b.watch(id, page.LastEvent))
		}
		<-streamed

		for i, watcher := range watchers {
			for _, event := range b.caughtUp(id, watcher) {
				var delta turn.Delta
				require.NoError(t, json.Unmarshal([]byte(event.Data), &delta))
				require.Len(t, replies[i], delta.Offset)
				replies[i] += delta.Text
			}
			assert.Len(t, replies[i], chunks)
		}
	})
}

func TestAMessageEventDuringATurnCarriesTheReplySoFar(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(nil)
		const tricky = "\"reply\":\"\" / \\ \t ü 🚮\n"
		b.send(id, tricky)
		running := b.claim(id)
		b.stream(id, running, 0, tricky)
		watcher := b.watch(id, "")
		b.apply(id, turn.Stop{MessageID: turn.MessageID(running.MessageID)})

		var message turn.Message
		require.NoError(t, json.Unmarshal([]byte(b.caughtUp(id, watcher)[0].Data), &message))
		assert.Equal(t, tricky, message.Text)
		assert.Equal(t, tricky, message.Reply)
	})
}

func TestAnUnknownEventIDGetsAResetAndThenWhatFollows(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(nil)
		watcher := b.watch(id, "never-issued")
		events := b.caughtUp(id, watcher)
		require.Equal(t, []turn.EventType{"reset"}, typesOf(events))
		assert.NotEqual(t, b.page(id, "", 1).LastEvent, events[0].ID)
		b.send(id, "hi")
		assert.Equal(t, []turn.EventType{"message", "conversation"}, typesOf(b.caughtUp(id, b.watch(id, events[0].ID))))
		assert.Equal(t, []turn.EventType{"message", "conversation"}, typesOf(b.caughtUp(id, watcher)))
	})
}

func TestAWatcherThatFallsFarBehindIsResetAndTheLogStaysBounded(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(nil)
		b.send(id, "hi")
		running := b.claim(id)
		stalled, keepingUp := b.watch(id, ""), b.watch(id, "")
		text := strings.Repeat("x", 100<<10)
		for i := range 50 {
			b.stream(id, running, i*len(text), text)
			require.Equal(t, []turn.EventType{"delta"}, typesOf(b.caughtUp(id, keepingUp)))
		}
		assert.Equal(t, []turn.EventType{"reset"}, typesOf(b.caughtUp(id, stalled)))

		client := b.backend.Connect()
		defer client.Close()
		assert.Less(t, client.StrLen(t.Context(), "oar:log:"+id).Val()+client.StrLen(t.Context(), "oar:old-log:"+id).Val(), int64(1<<20))
	})
}

func TestAWatcherEndsWithItsConversationAndTheListHearsOfIt(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(nil)
		watcher := b.watch(id, "")
		b.send(id, "so that the subscription is up")
		b.caughtUp(id, watcher)
		list, err := b.other.WatchList()
		require.NoError(t, err)
		defer list.Close()
		assert.Equal(t, []turn.EventType{"reset"}, typesOf(b.take(list)))

		b.apply(id, turn.Delete{})
		var events []store.Event
		for !watcher.Ended() {
			events = append(events, b.take(watcher)...)
		}
		assert.Equal(t, []turn.EventType{"deleted"}, typesOf(events))
		for len(events) == 1 || events[len(events)-1].Type == turn.EventConversation {
			events = append(events, b.take(list)...)
		}
		assert.Contains(t, []turn.EventType{"deleted", "reset"}, events[len(events)-1].Type)
	})
}

func TestAWatcherMissesNothingWhileItsSubscriptionIsDown(t *testing.T) {
	redis := relaytest.StartRedis(t)
	b := newBench(t, redisBackend(t, redis))
	id := b.create(nil)
	watcher := b.watch(id, "")
	relaytest.Eventually(t, "the subscription is cut", func() bool {
		return redis.Client.ClientKillByFilter(t.Context(), "TYPE", "pubsub").Val() > 0
	})
	b.send(id, "hi")
	assert.Equal(t, []turn.EventType{"message", "conversation"}, typesOf(b.caughtUp(id, watcher)))
}

func TestAfterRedisLosesWritesNoIDComesAgainAndWatchersAreReset(t *testing.T) {
	redis := relaytest.StartRedis(t, "--appendonly", "no")
	b := newBench(t, redisBackend(t, redis))
	id := b.create(nil)
	require.NoError(t, redis.Client.Save(t.Context()).Err())
	watcher := b.watch(id, "")
	lost := b.send(id, "lost")
	b.caughtUp(id, watcher)

	redis.Kill()
	redis.Start()
	relaytest.Eventually(t, "the stores reconnect", func() bool { return b.Ping(t.Context()) == nil && b.other.Ping(t.Context()) == nil })
	assert.NotEqual(t, lost.ID, b.send(id, "in its place").ID)
	assert.Equal(t, turn.EventReset, b.caughtUp(id, watcher)[0].Type)
	_, _, err := b.Message(t.Context(), id, lost.ID)
	require.ErrorIs(t, err, turn.ErrNoMessage)
}
