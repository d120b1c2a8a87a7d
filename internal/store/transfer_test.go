package store_test

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

const transferKeys = "oar:transfer:*"

// inMemory is the embedded store without its disk.
func inMemory(t *testing.T) *bench {
	t.Helper()
	return newBench(t, store.Backend{Connect: openEmbedded(t, filepath.Join(t.TempDir(), "oar.db")).Backend().Connect})
}

func sampleExport(t *testing.T) string {
	t.Helper()
	source := inMemory(t)
	source.fillSample()
	return source.export()
}

func withoutHeader(file string) string {
	_, rest, _ := strings.Cut(file, "\n")
	return rest
}

// longExport has one conversation whose messages all have the same reply.
func longExport(id string, messages int, reply string) string {
	const at = `"2026-01-02T03:04:05Z"`
	var file strings.Builder
	fmt.Fprintf(&file, `{"oar_export":{"format":1}}`+"\n"+`{"conversation":{"id":%q,"provider":"demo","mode":"agent","delivery":"auto","home":"h",`+
		`"created_at":%s,"updated_at":%[2]s,"last_seq":%d}}`+"\n", id, at, messages)
	for seq := 1; seq <= messages; seq++ {
		fmt.Fprintf(&file, `{"message":{"id":"m%d-x","conversation_id":%q,"seq":%[1]d,"state":"done","text":"hi","reply":"%[3]s","finished_at":%s}}`+"\n", seq, id, reply, at)
	}
	fmt.Fprintf(&file, `{"end":{"conversations":1,"messages":%d}}`+"\n", messages)
	return file.String()
}

func TestAnImportRestoresWhatWasExported(t *testing.T) {
	file := sampleExport(t)
	onBoth(t, func(t *testing.T, b *bench) {
		watcher, err := b.other.WatchList()
		require.NoError(t, err)
		defer watcher.Close()
		b.take(watcher) // the first reset
		assert.Equal(t, store.ImportReport{
			Conversations: 4, Messages: 9, Existing: []string{}, Paused: []string{runningID, retryingID}, Unserved: []string{},
			Settings: []string{"max_turn", "background_timeout"},
		}, b.mustImport(file))
		b.take(watcher) // an open page learns of them

		again := strings.ReplaceAll(b.export(), `"paused":true`, `"paused":false`)
		assert.Equal(t, withoutHeader(file), withoutHeader(again))
		b.hasImportedSample()
		assert.Empty(t, b.keys(transferKeys))

		b.apply(runningID, turn.Update{Paused: new(false)})
		for _, seq := range []int{1, 3} {
			running := b.claim(runningID)
			assert.Equal(t, seq, running.Seq)
			b.apply(runningID, turn.Finish{Attempt: running.Attempt})
		}
		assert.Equal(t, turn.Counts{Parked: 1}, b.counts())
	})
}

func TestAnExportChangesNothingAndHoldsNothingOfTheRelay(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		b.fillSample()
		require.NoError(t, store.NewTable[string](b.Store, "sessions").Put(t.Context(), "secret-name", "secret-value"))
		require.NoError(t, b.PutRecipient(t.Context(), "secret-phone", "secret-address"))
		before := b.state(runningID)
		file := b.export()
		assert.Equal(t, before, b.state(runningID))
		assert.Empty(t, b.keys(transferKeys))
		for _, private := range []string{"secret-", "process-4242", before.Turn.Token, `"seat"`, `"dispatch"`, `"` + worker + `"`} {
			assert.NotContains(t, file, private)
		}
	})
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

func TestAConversationThatChangesDuringItsExportIsExportedAsItWas(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		b.fillSample()
		var file strings.Builder
		require.NoError(t, b.Export(t.Context(), writerFunc(func(line []byte) {
			file.Write(line)
			switch {
			case strings.HasPrefix(string(line), `{"conversation":{"id":"`+finishedID):
				b.apply(finishedID, turn.Delete{})
			case strings.HasPrefix(string(line), `{"conversation":{"id":"`+runningID):
				b.apply(runningID, turn.Finish{Attempt: b.state(runningID).Turn.Attempt, Reply: "too late"})
				b.send(runningID, "too late")
			}
		})))
		target := inMemory(t)
		target.mustImport(file.String())
		target.hasImportedSample()
	})
}

func TestAnExportOfDamagedDataFailsWithoutAnEndMarker(t *testing.T) {
	b := inMemory(t)
	b.fillSample()
	client := b.backend.Connect()
	defer client.Close()
	require.NoError(t, client.HDel(t.Context(), "oar:conversation:"+finishedID, "m:2").Err())
	var file strings.Builder
	err := b.Export(t.Context(), &file)
	require.ErrorIs(t, err, store.ErrCorrupt)
	assert.ErrorContains(t, err, finishedID)
	assert.NotContains(t, file.String(), `{"end":`)
}

func TestARepeatedImportUndoesNothing(t *testing.T) {
	file := sampleExport(t)
	onBoth(t, func(t *testing.T, b *bench) {
		b.mustImport(file)
		b.send(finishedID, "since")
		require.NoError(t, b.ChangeSettings(t.Context(), store.SettingsChange{MaxTurn: new(5 * time.Minute)}))
		before, counts := b.export(), b.counts()

		report := b.mustImport(file)
		assert.Zero(t, report.Conversations)
		assert.Empty(t, report.Settings)
		assert.Equal(t, []string{finishedID, runningID, retryingID, emptyID}, report.Existing)
		assert.Equal(t, withoutHeader(before), withoutHeader(b.export()))
		assert.Equal(t, counts, b.counts())
	})
}

func TestImportsAtOnceAddEachConversationOnce(t *testing.T) {
	file := sampleExport(t)
	onBoth(t, func(t *testing.T, b *bench) {
		reports := make([]store.ImportReport, 4)
		var imports sync.WaitGroup
		for i := range reports {
			imports.Go(func() {
				var err error
				reports[i], err = []*store.Store{b.Store, b.other}[i%2].Import(t.Context(), strings.NewReader(file), store.ImportOptions{})
				assert.NoError(t, err)
			})
		}
		imports.Wait()
		assert.Equal(t, 4, reports[0].Conversations+reports[1].Conversations+reports[2].Conversations+reports[3].Conversations)
		b.hasImportedSample()
		assert.Empty(t, b.keys(transferKeys))
	})
}

func TestAnImportWhoseScriptIsSentTwiceCountsOnce(t *testing.T) {
	file := sampleExport(t)
	onBoth(t, func(t *testing.T, direct *bench) {
		b := newBench(t, hooked(direct.backend, &repeater{}))
		assert.Equal(t, 4, b.mustImport(file).Conversations)
		b.hasImportedSample()
	})
}

type readerFunc func() error

func (f readerFunc) Read([]byte) (int, error) { return 0, f() }

func TestALargeConversationAppearsWholeOrNotAtAll(t *testing.T) {
	sizes := map[string][2]int{"many messages": {10_000, 10}, "long replies": {3, turn.MaxReplyBytes}}
	// The race detector takes minutes over that much JSON. These still need more than one batch.
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		sizes = map[string][2]int{"many messages": {1500, 10}, "long replies": {3, 2 << 20}}
	}
	for name, size := range sizes {
		messages, reply := size[0], strings.Repeat("r", size[1])
		file := longExport("long", messages, reply)
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, b *bench) {
				cut := io.MultiReader(strings.NewReader(file[:len(file)*9/10]), readerFunc(func() error {
					assert.Empty(t, b.keys("oar:conversation:*"))
					return io.ErrUnexpectedEOF
				}))
				report, err := b.Import(t.Context(), cut, store.ImportOptions{})
				require.NoError(t, err)
				assert.Equal(t, "long", report.Damage[0].Conversation)
				assert.Empty(t, b.listed(store.Query{}))
				assert.Empty(t, b.keys(transferKeys))

				assert.Equal(t, messages, b.mustImport(file).Messages)
				assert.Equal(t, messages, strings.Count(b.export(), `"reply":"`+reply+`"`))
			})
		})
	}
}

func TestWhatAnImportStagesExpiresAndIsThenNotPublished(t *testing.T) {
	server := relaytest.StartRedis(t)
	b, file := newBench(t, redisBackend(t, server)), longExport("long", 3000, "")
	half := len(file) / 2
	expire := readerFunc(func() error {
		staged := b.keys(transferKeys)
		require.Len(t, staged, 1)
		assert.Positive(t, server.Client.TTL(t.Context(), staged[0]).Val())
		server.Client.Del(t.Context(), staged[0])
		return io.EOF
	})
	_, err := b.Import(t.Context(), io.MultiReader(strings.NewReader(file[:half]), expire, strings.NewReader(file[half:])), store.ImportOptions{})
	require.ErrorContains(t, err, "stood still")
	assert.Empty(t, b.keys("oar:conversation:*"))
	assert.Empty(t, b.keys(transferKeys))

	b.mustImport(file)
	assert.Equal(t, time.Duration(-1), server.Client.TTL(t.Context(), "oar:conversation:long").Val(), "what is published stays")
}

func TestAnImportIntoTheEmbeddedStoreSurvivesACrash(t *testing.T) {
	path := filepath.Join(t.TempDir(), "oar.db")
	newBench(t, openEmbedded(t, path).Backend()).mustImport(sampleExport(t))
	newBench(t, openEmbedded(t, crashCopy(t, path)).Backend()).hasImportedSample()
}

func TestAnImportOntoAFullDiskLeavesNothing(t *testing.T) {
	backend := openEmbedded(t, filepath.Join(t.TempDir(), "oar.db")).Backend()
	journal := &failingJournal{Journal: backend.Journal}
	backend.Journal = journal
	b := newBench(t, backend)
	journal.full.Store(true)
	_, err := b.Import(t.Context(), strings.NewReader(longExport("long", 2000, "")), store.ImportOptions{})
	require.ErrorIs(t, err, store.ErrDisk)
	assert.Empty(t, b.keys("oar:conversation:*"))
	assert.Empty(t, b.keys(transferKeys))
}

func TestResumeRunsOnlyWhatTheImportWouldHavePaused(t *testing.T) {
	source, b := inMemory(t), inMemory(t)
	source.fillSample()
	source.apply(retryingID, turn.Update{Paused: new(true)})
	report, err := b.Import(t.Context(), strings.NewReader(source.export()), store.ImportOptions{Resume: true})
	require.NoError(t, err)
	assert.Equal(t, []string{retryingID}, report.Paused)
	assert.Equal(t, 1, b.claim(runningID).Seq)
	assert.Equal(t, turn.Counts{Processing: 1, Pending: 1, Parked: 1}, b.counts())
}

func TestAnImportCanMoveConversationsToAPoolAndNamesOneWithoutWorkers(t *testing.T) {
	b := inMemory(t)
	report, err := b.Import(t.Context(), strings.NewReader(sampleExport(t)), store.ImportOptions{Pool: "elsewhere"})
	require.NoError(t, err)
	assert.Equal(t, []string{"elsewhere"}, report.Unserved)
	assert.Equal(t, "elsewhere", b.state(finishedID).Pool)
}

func TestAFileThatIsNoExportOrANewerOneIsRefused(t *testing.T) {
	b, file := inMemory(t), sampleExport(t)
	for want, content := range map[string]io.Reader{
		"The file is empty":           strings.NewReader("\n \n"),
		"Line 2 is not the header":    strings.NewReader("\n" + withoutHeader(file)),
		"has format 2":                strings.NewReader(strings.Replace(file, `"format":1`, `"format":2,"new":true`, 1)),
		"Line 1: a setting is not":    strings.NewReader(strings.Replace(file, `"max_turn":`, `"max_turn":-`, 1)),
		"The file cannot be read: no": iotest.ErrReader(errors.New("no")),
	} {
		_, err := b.Import(t.Context(), content, store.ImportOptions{})
		require.ErrorAs(t, err, new(*turn.Refusal))
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, b.keys("oar:conversation:*"))
	assert.Empty(t, b.keys("oar:settings"))
}
