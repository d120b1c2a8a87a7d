package store_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/store/embedded"
	"github.com/oar-relay/oar/internal/turn"
)

// A bench is one backend with a store on it, and a worker registered.
type bench struct {
	*store.Store
	t       *testing.T
	backend store.Backend
	// other is a second process on real Redis. The embedded store has only one.
	other *store.Store
}

const worker = "w1"

// onBoth runs a test on the embedded store and on a real redis-server.
func onBoth(t *testing.T, test func(t *testing.T, b *bench)) {
	t.Helper()
	t.Run("embedded", func(t *testing.T) {
		test(t, newBench(t, openEmbedded(t, filepath.Join(t.TempDir(), "oar.db")).Backend()))
	})
	t.Run("redis", func(t *testing.T) { test(t, newBench(t, redisBackend(t, relaytest.StartRedis(t)))) })
}

func openEmbedded(t *testing.T, path string) *embedded.Server {
	t.Helper()
	server, err := embedded.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server
}

func redisBackend(t *testing.T, redis *relaytest.Redis) store.Backend {
	t.Helper()
	backend, err := store.Redis(redis.URL)
	require.NoError(t, err)
	return backend
}

func tryOpen(t *testing.T, backend store.Backend) (*store.Store, error) {
	t.Helper()
	defaults, err := config.Load(nil)
	require.NoError(t, err)
	return store.Open(t.Context(), store.Options{
		Backend: backend, Rules: defaults.Rules(map[string]turn.Traits{"demo": {Name: "Demo", Steers: true}}),
		Committed: func(context.Context, *turn.Outcome, time.Time) {}, Log: slog.New(slog.DiscardHandler),
	})
}

func openStore(t *testing.T, backend store.Backend) *store.Store {
	t.Helper()
	s, err := tryOpen(t, backend)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() }) // a test may have closed it already
	return s
}

func newBench(t *testing.T, backend store.Backend) *bench {
	t.Helper()
	b := &bench{Store: openStore(t, backend), t: t, backend: backend}
	if b.other = b.Store; backend.Journal == nil {
		b.other = openStore(t, backend)
	}
	require.NoError(t, b.Register(t.Context(), turn.Worker{ID: worker, Pool: "pool", Ready: []string{"demo"}}))
	return b
}

func (b *bench) apply(id string, command turn.Command) *turn.Outcome {
	b.t.Helper()
	outcome, err := b.Apply(b.t.Context(), id, command)
	require.NoError(b.t, err)
	return outcome
}

func (b *bench) create(labels map[string]string) string {
	b.t.Helper()
	id := store.ConversationID("")
	b.apply(id, turn.Create{Profile: turn.Profile{ID: id, Provider: "demo", Labels: labels}})
	return id
}

func (b *bench) send(id, text string) *turn.Message {
	b.t.Helper()
	return b.apply(id, turn.Send{Key: store.Nonce(), Text: text, Delivery: turn.DeliverQueue}).Message
}

func (b *bench) state(id string) *turn.State {
	b.t.Helper()
	state, err := b.State(b.t.Context(), id)
	require.NoError(b.t, err)
	return state
}

func (b *bench) claim(id string) *turn.Turn {
	b.t.Helper()
	dispatch := b.state(id).Dispatch
	running := b.apply(id, turn.Claim{Attempt: turn.Attempt{Seq: dispatch.Seq, Token: store.Nonce()}, Dispatch: dispatch.ID, Worker: worker}).State.Turn
	require.NotNil(b.t, running)
	return running
}

var chunksMade atomic.Int64

func chunk(id string, running *turn.Turn, offset int, text string) store.Chunk {
	return store.Chunk{
		Conversation: id, Token: running.Token, ID: store.Nonce(), Number: int(chunksMade.Add(1)),
		Delta: turn.Delta{MessageID: running.MessageID, Attempt: running.Number, Offset: offset, Text: text},
	}
}

func (b *bench) stream(id string, running *turn.Turn, offset int, text string) {
	b.t.Helper()
	require.NoError(b.t, b.Append(chunk(id, running, offset, text)).Wait())
}

func (b *bench) message(id, messageID string) *turn.Message {
	b.t.Helper()
	message, _, err := b.Message(b.t.Context(), id, messageID)
	require.NoError(b.t, err)
	return message
}

func (b *bench) page(id, cursor string, limit int) store.Page[*turn.Message] {
	b.t.Helper()
	page, err := b.Messages(b.t.Context(), id, cursor, limit)
	require.NoError(b.t, err)
	return page
}

func (b *bench) counts() turn.Counts {
	b.t.Helper()
	counts, err := b.Counts(b.t.Context())
	require.NoError(b.t, err)
	return counts
}

func (b *bench) watch(id, after string) *store.Watcher {
	b.t.Helper()
	watcher, err := b.other.Watch(b.t.Context(), id, after)
	require.NoError(b.t, err)
	b.t.Cleanup(watcher.Close)
	return watcher
}

// caughtUp returns a watcher's events up to the conversation's latest.
func (b *bench) caughtUp(id string, watcher *store.Watcher) (events []store.Event) {
	b.t.Helper()
	for latest := b.page(id, "", 1).LastEvent; watcher.Last() != latest; {
		events = append(events, b.take(watcher)...)
	}
	return events
}

func (b *bench) take(watcher *store.Watcher) []store.Event {
	b.t.Helper()
	select {
	case <-watcher.Ready():
	case <-time.After(relaytest.Patience):
		b.t.Fatal("no event came")
	}
	events, err := watcher.Take(b.t.Context())
	require.NoError(b.t, err)
	return events
}

func texts(messages []*turn.Message) (texts []string) {
	for _, message := range messages {
		texts = append(texts, message.Text)
	}
	return texts
}

func typesOf(events []store.Event) (types []turn.EventType) {
	for _, event := range events {
		types = append(types, event.Type)
	}
	return types
}
