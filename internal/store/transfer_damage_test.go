package store_test

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

func TestAnExportImportsAsEditorsAndShellsSaveIt(t *testing.T) {
	file := sampleExport(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	require.NoError(t, err)
	for name, saved := range map[string]string{
		"a BOM and CRLF":   "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"),
		"blank lines":      "\n" + strings.ReplaceAll(file, "\n", "\n \t\n"),
		"no last line end": strings.TrimSpace(file),
		"UTF-16":           utf16,
	} {
		t.Run(name, func(t *testing.T) {
			b := inMemory(t)
			b.mustImport(saved)
			b.hasImportedSample()
		})
	}
}

func TestADamagedLineIsReportedAndCostsOnlyItsConversation(t *testing.T) {
	file := sampleExport(t)
	for _, c := range []struct{ old, damaged, want string }{
		{`"reply":"Fixed."`, `"reply":"Fixed.`, "not a valid record"},
		{`"reply":"Fixed."`, `"rePlx":"Fixed."`, `unknown field "rePlx"`},
		{`"reply":"Fixed."`, "\"reply\":\"Fix\xff\"", "not UTF-8"},
		{`"state":"done"`, `"state":"running"`, "running turn"},
		{`"state":"cancelled"`, `"state":"queued"`, "does not fit its conversation's queue"},
		{`"seq":2,"state"`, `"seq":7,"state"`, "message 2 of 5 is missing"},
		{`"index":1`, `"index":0`, "activity 1 of message 1 is missing"},
		{`"label":"Retry"`, `"label":"Retry","url":"javascript:x"`, `"failure"`},
		{`"handle":"session-1"`, `"handle":"--option"`, `"handle"`},
		{`"home":"`, `"home":"../`, `"home"`},
		{`"last_seq":5`, `"last_seq":5,"queue":"q9"`, `"queue"`},
		{`"provider":"demo"`, `"provider":"other"`, `no provider "other"`},
	} {
		t.Run(c.want, func(t *testing.T) {
			before, _, found := strings.Cut(file, c.old)
			require.True(t, found)
			b := inMemory(t)
			report := b.tryImport("\n" + strings.Replace(file, c.old, c.damaged, 1))
			require.Len(t, report.Damage, 1)
			assert.Equal(t, strings.Count(before, "\n")+2, report.Damage[0].Line)
			assert.Contains(t, report.Damage[0].Detail, c.want)
			assert.ElementsMatch(t, []string{runningID, retryingID, emptyID}, b.listed(store.Query{}))
		})
	}
}

func (b *bench) deleteAll() {
	b.t.Helper()
	for _, id := range b.listed(store.Query{}) {
		b.apply(id, turn.Delete{})
	}
	require.Zero(b.t, b.counts())
	require.Empty(b.t, slices.Concat(b.keys("oar:conversation:*"), b.keys("oar:by-*"), b.keys("oar:active"), b.keys("oar:deadlines"), b.keys(transferKeys)))
}

func TestAnyLineThatIsLostDoubledOrCutIsNoticed(t *testing.T) {
	b, file := inMemory(t), sampleExport(t)
	b.mustImport(file)
	whole := slices.Collect(strings.Lines(b.export()))
	b.deleteAll()
	lines := slices.Collect(strings.Lines(file))
	for i := 1; i < len(lines); i++ {
		for how, damaged := range map[string][]string{
			"lost":       slices.Concat(lines[:i], lines[i+1:]),
			"doubled":    slices.Concat(lines[:i+1], lines[i:]),
			"cut before": lines[:i],
			"cut within": slices.Concat(lines[:i], []string{lines[i][:len(lines[i])/2]}),
		} {
			assert.NotEmpty(t, b.tryImport(strings.Join(damaged, "")).Damage, "line %d %s", i+1, how)
			b.mustImport(file) // a good file then mends it
			assert.Equal(t, whole[1:], slices.Collect(strings.Lines(b.export()))[1:], "line %d %s", i+1, how)
			b.deleteAll()
		}
	}
}

// misvalued yields a JSON value with each of its parts wrong in turn.
func misvalued(value any) iter.Seq[any] {
	return func(yield func(any) bool) {
		wrong := []any{nil}
		switch value := value.(type) {
		case float64:
			wrong = append(wrong, -1, value+1, int64(1)<<62)
		case string:
			wrong = append(wrong, "x", "queued", "q1 q1", "0001-01-02T00:00:00Z", "9999-12-31T23:59:59Z")
		case []any:
			for i := range value {
				for part := range misvalued(value[i]) {
					wrong = append(wrong, slices.Replace(slices.Clone(value), i, i+1, part))
				}
			}
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(value)) {
				for part := range misvalued(value[name]) {
					changed := maps.Clone(value)
					changed[name] = part
					wrong = append(wrong, changed)
				}
			}
		}
		slices.Values(wrong)(yield)
	}
}

func TestWhateverValueAFileHasTheRulesCanWorkOnWhatIsImported(t *testing.T) {
	b := inMemory(t)
	b.fillRunning()
	lines := slices.Collect(strings.Lines(b.export()))
	b.deleteAll()
	// What only a relay can know is in no export, and must not be believed of a file.
	lines[1] = strings.Replace(lines[1], `"last_seq"`, `"turn":{"seq":9,"token":"t"},"dispatch":{"id":"d","seq":9},"deadlines":{"9":"2001-01-01T00:00:00Z"},"last_seq"`, 1)
	imported := 0
	for i := 1; i < len(lines)-1; i++ {
		var record any
		require.NoError(t, json.Unmarshal([]byte(lines[i]), &record))
		for wrong := range misvalued(record) {
			line, err := json.Marshal(wrong)
			require.NoError(t, err)
			report, err := b.Import(t.Context(), strings.NewReader(strings.Join(slices.Concat(lines[:i], []string{string(line) + "\n"}, lines[i+1:]), "")), store.ImportOptions{Pool: "pool"})
			require.NoError(t, err, "%s", line)
			if imported += report.Conversations; report.Conversations > 0 {
				b.workOff(b.listed(store.Query{})[0], string(line))
				b.deleteAll()
			}
		}
	}
	assert.Greater(t, imported, 50, "many wrong values are harmless")
}

// workOff resumes a conversation and checks that it comes to rest.
func (b *bench) workOff(id, line string) {
	b.t.Helper()
	b.apply(id, turn.Update{Paused: new(false)})
	for turns := 0; b.counts().Total() > 0; turns++ {
		require.Less(b.t, turns, 2, line)
		b.apply(id, turn.Finish{Attempt: b.claim(id).Attempt})
	}
	require.Zero(b.t, b.state(id).Due, line)
	for _, message := range b.page(id, "", 10).Items {
		require.True(b.t, b.message(id, message.ID).Final(), fmt.Sprint(message.Seq, line))
	}
}
