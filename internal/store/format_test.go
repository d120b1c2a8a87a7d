package store_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// The fixtures are what the first release wrote, and every later one has to read them. If a test here
// fails, users' data is at stake: migrate it, and leave the fixtures as they are.
const (
	firstStore  = "testdata/format-1.db.gz"
	firstExport = "testdata/format-1.jsonl"
)

var writeFixtures = flag.Bool("write-fixtures", false, "write the fixtures of the stored format anew; only for a format that was never released")

var (
	sessionExpiry    = time.Date(2000, 4, 1, 0, 0, 0, 0, time.UTC)
	owedNotification = turn.Notification{
		ID: "n1", Recipient: "phone", Conversation: finishedID, Message: "m5-a", State: turn.Failed, Code: turn.CodeLaunchFailed, At: sessionExpiry,
	}
)

func writeFirstFixtures(t *testing.T) {
	t.Helper()
	require.Equal(t, []int{1, 1}, []int{store.Format, store.ExportFormat}, "a new format gets fixtures of its own")
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "oar.db")
		b := newBench(t, openEmbedded(t, path).Backend())
		b.fillSample()
		require.NoError(t, b.PutRecipient(t.Context(), "phone", "address"))
		require.NoError(t, b.Outbox().Put(t.Context(), owedNotification.Key(), owedNotification))
		require.NoError(t, store.NewTable[time.Time](b.Store, "sessions").Put(t.Context(), "name", sessionExpiry))
		time.Sleep(3 * time.Second) // a streaming reply is saved every two seconds

		content, err := os.ReadFile(path)
		require.NoError(t, err)
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err = packer.Write(content)
		require.NoError(t, err)
		require.NoError(t, packer.Close())
		require.NoError(t, os.WriteFile(firstStore, packed.Bytes(), 0o600))
		require.NoError(t, os.WriteFile(firstExport, []byte(b.export()), 0o600))
	})
}

func openFirstStore(t *testing.T) *bench {
	t.Helper()
	packed, err := os.ReadFile(firstStore)
	require.NoError(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	content, err := io.ReadAll(unpacker)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "oar.db")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return newBench(t, openEmbedded(t, path).Backend())
}

func TestTheFirstStoredFormatOpens(t *testing.T) {
	if *writeFixtures {
		writeFirstFixtures(t)
	}
	synctest.Test(t, func(t *testing.T) {
		b := openFirstStore(t)
		b.hasFinishedSample()
		state, messages := b.state(runningID), b.page(runningID, "", 10).Items
		assert.Equal(t, worker, state.Seat.Worker)
		assert.Equal(t, "process-4242", state.Process)
		assert.Equal(t, turn.Baseline{Seq: 1, Snapshot: "tree"}, state.Baseline)
		assert.Equal(t, map[int]time.Time{3: sampleDeadline}, state.Deadlines)
		assert.Equal(t, []turn.MessageState{turn.Waiting, turn.Queued, turn.Queued}, statesOf(messages))
		assert.Equal(t, "half a reply", messages[0].Reply)
		assert.Equal(t, "Which?", messages[0].Card.Questions[0].Text)
		assert.True(t, messages[1].Offered)
		assert.Equal(t, turn.CauseFailure, b.state(retryingID).Retry.Cause)
		assert.Equal(t, turn.CauseFailure, b.state(retryingID).Dispatch.Cause)
		assert.Equal(t, turn.Counts{Pending: 3, Processing: 1}, b.counts())
		sessions, err := store.NewTable[time.Time](b.Store, "sessions").All(t.Context())
		require.NoError(t, err)
		assert.Equal(t, map[string]time.Time{"name": sessionExpiry}, sessions)
		recipients, err := b.Recipients(t.Context())
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"phone": "address"}, recipients)
		outbox, err := b.Outbox().All(t.Context())
		require.NoError(t, err)
		assert.Equal(t, map[string]turn.Notification{"n1:phone": owedNotification}, outbox)

		b.apply(runningID, turn.CloseTool{Attempt: state.Turn.Attempt, Result: turn.Result{ID: "t"}})
		assert.Equal(t, "done", b.activityOf(messages[0])[0].Status, "the turn can go on")
	})
}

func TestNoFieldOfTheFirstStoredFormatIsDroppedOnReading(t *testing.T) {
	b := openFirstStore(t)
	client := b.backend.Connect()
	defer client.Close()
	kinds := map[string]any{"state": &turn.State{}, "m": &turn.Message{}, "a": &turn.Activity{}, "k": &turn.Receipt{}}
	seen := map[string]bool{}
	for _, key := range b.keys("oar:conversation:*") {
		for field, value := range client.HGetAll(t.Context(), key).Val() {
			if kind, _, _ := strings.Cut(field, ":"); kinds[kind] != nil {
				decoder := json.NewDecoder(strings.NewReader(value))
				decoder.DisallowUnknownFields()
				assert.NoError(t, decoder.Decode(kinds[kind]), "%s %s", key, field)
				seen[kind] = true
			}
		}
	}
	assert.Len(t, seen, len(kinds))
}

func TestTheFirstExportFormatImports(t *testing.T) {
	file, err := os.ReadFile(firstExport)
	require.NoError(t, err)
	onBoth(t, func(_ *testing.T, b *bench) {
		b.mustImport(string(file))
		b.hasImportedSample()
	})
}
