package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/store/embedded"
	"github.com/oar-relay/oar/internal/turn"
)

// crashCopy returns a copy of a store's file as it is while the store is still open.
func crashCopy(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	copied := filepath.Join(t.TempDir(), "oar.db")
	require.NoError(t, os.WriteFile(copied, content, 0o600))
	return copied
}

func TestTheEmbeddedStoreHasEverythingAfterACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "oar.db")
		before := newBench(t, openEmbedded(t, path).Backend())
		id, deleted := before.create(map[string]string{"team": "a"}), before.create(nil)
		before.send(deleted, "gone")
		before.apply(deleted, turn.Delete{})
		before.apply(id, turn.Send{Key: "key", Text: "answered"})
		before.apply(id, turn.Finish{Attempt: before.claim(id).Attempt, Reply: "the answer"})
		cut := before.send(id, "cut")
		before.send(id, strings.Repeat("q", turn.MaxTextBytes))
		running := before.claim(id)
		before.apply(id, turn.OpenTool{Attempt: running.Attempt, Call: turn.Call{ID: "t", Name: "build"}})
		before.stream(id, running, 0, "half a reply")
		require.NoError(t, before.ChangeSettings(t.Context(), store.SettingsChange{MaxTurn: new(5 * time.Minute)}))
		require.NoError(t, store.NewTable[string](before.Store, "notes").Put(t.Context(), "a", "kept"))
		time.Sleep(3 * time.Second) // a streaming reply is saved every two seconds
		lastEvent := before.page(id, "", 1).LastEvent

		after := newBench(t, openEmbedded(t, crashCopy(t, path)).Backend())
		page := after.page(id, "", 10)
		assert.Equal(t, texts(before.page(id, "", 10).Items), texts(page.Items))
		assert.Equal(t, "the answer", page.Items[0].Reply)
		assert.Equal(t, "half a reply", after.message(id, cut.ID).Reply)
		assert.Equal(t, 1, after.message(id, cut.ID).ActivityCount)
		assert.Equal(t, turn.Counts{Pending: 1, Processing: 1}, after.counts())
		assert.Equal(t, 1, after.apply(id, turn.Send{Key: "key", Text: "answered"}).Message.Seq)
		for _, labels := range []map[string]string{nil, {"team": "a"}} {
			listed, err := after.Conversations(t.Context(), store.Query{Limit: 10, Labels: labels})
			require.NoError(t, err)
			assert.Len(t, listed.Items, 1)
		}
		relay, err := after.Relay(t.Context())
		require.NoError(t, err)
		assert.Equal(t, new(5*time.Minute), relay.Settings.MaxTurn)
		notes, err := store.NewTable[string](after.Store, "notes").All(t.Context())
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"a": "kept"}, notes)
		assert.Equal(t, []turn.EventType{"reset"}, typesOf(after.caughtUp(id, after.watch(id, lastEvent))))
	})
}

type failingJournal struct {
	store.Journal
	full atomic.Bool
}

func (j *failingJournal) Save(writes []store.Write) error {
	if j.full.Load() {
		return errors.Join(store.ErrDisk, errors.New("no space left"))
	}
	return j.Journal.Save(writes)
}

func TestAFailedDiskWriteChangesNothing(t *testing.T) {
	backend := openEmbedded(t, filepath.Join(t.TempDir(), "oar.db")).Backend()
	journal := &failingJournal{Journal: backend.Journal}
	backend.Journal = journal
	b := newBench(t, backend)
	id := b.create(nil)
	before := b.page(id, "", 10)

	journal.full.Store(true)
	_, err := b.Apply(t.Context(), id, turn.Send{Key: "key", Text: "hi"})
	require.ErrorIs(t, err, store.ErrDisk)
	assert.Equal(t, before, b.page(id, "", 10))
	assert.Equal(t, turn.Counts{}, b.counts())

	journal.full.Store(false)
	assert.Equal(t, 1, b.apply(id, turn.Send{Key: "key", Text: "hi"}).Message.Seq)
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	t.Run("embedded", func(t *testing.T) {
		written := filepath.Join(t.TempDir(), "oar.db")
		require.NoError(t, openEmbedded(t, written).Save([]store.Write{
			{Key: "oar:format", Field: "version", Value: []byte("2")},
			{Key: "oar:conversation:c1", Field: "state", Value: []byte("not JSON in this format")},
		}))
		path := crashCopy(t, written)
		server, err := embedded.Open(path)
		require.NoError(t, err)
		_, err = tryOpen(t, server.Backend())
		require.ErrorContains(t, err, "format 2")
		require.NoError(t, server.Close())

		want, _ := os.ReadFile(written)
		got, _ := os.ReadFile(path)
		assert.Equal(t, want, got)
	})
	t.Run("redis", func(t *testing.T) {
		redis := relaytest.StartRedis(t)
		require.NoError(t, redis.Client.HSet(t.Context(), "oar:format", "version", 2).Err())
		_, err := tryOpen(t, redisBackend(t, redis))
		require.ErrorContains(t, err, "format 2")
		assert.Equal(t, "1", redis.Client.InfoMap(t.Context(), "persistence").Item("Persistence", "rdb_changes_since_last_save"))
	})
}
