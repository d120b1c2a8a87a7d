package store_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// refused tells a refusal from success, and fails the test on any other error.
func refused(t *testing.T, err error) bool {
	t.Helper()
	if _, ok := errors.AsType[*turn.Refusal](err); ok {
		return true
	}
	require.NoError(t, err)
	return false
}

const fuzzedExport = `{"oar_export":{"format":1,"settings":{}}}
{"conversation":{"id":"c1","provider":"demo","mode":"agent","delivery":"auto","home":"h","labels":{"a":"b"},"created_at":"2026-01-02T03:04:05Z","updated_at":"2026-01-02T03:04:05Z","last_seq":2,"queue":"q2","receipts":1}}
{"message":{"id":"m1-x","conversation_id":"c1","seq":1,"state":"done","text":"hi","reply":"ho","finished_at":"2026-01-02T03:04:05Z"}}
{"message":{"id":"m2-x","conversation_id":"c1","seq":2,"state":"queued","text":"next"}}
{"receipt":{"key":"00000000000000000000000000000001","seq":1,"digest":"d"}}
{"end":{"conversations":1,"messages":2}}
`

func FuzzWhatAnImportTakesInExportsWhole(f *testing.F) {
	f.Add(fuzzedExport)
	f.Add("\ufeff" + strings.ReplaceAll(longExport("c2", 3, `\ud800`), "\n", "\r\n\n"))
	f.Add(fuzzedExport[:len(fuzzedExport)/2])
	f.Add("\xff\xfe{\x00")
	f.Fuzz(func(t *testing.T, file string) {
		b := inMemory(t)
		report, err := b.Import(t.Context(), strings.NewReader(file), store.ImportOptions{})
		if file == fuzzedExport {
			require.Equal(t, 2, report.Messages, "%v %v", err, report.Damage)
		}
		assert.Len(t, b.listed(store.Query{}), report.Conversations)
		if refused(t, err) {
			assert.Zero(t, report.Conversations)
			return
		}
		exported := b.export()
		b.deleteAll()
		again := b.mustImport(exported)
		assert.Equal(t, []int{report.Conversations, report.Messages}, []int{again.Conversations, again.Messages})
		assert.Equal(t, withoutHeader(exported), withoutHeader(b.export()))
	})
}

func FuzzAnIdOrCursorFindsWhatItNamesOrIsRefused(f *testing.F) {
	for _, text := range []string{"", "0", "2", "+3", "-1", "9223372036854775807", "m1", "m1-", "k1-a", "m-1-x", "m9223372036854775807-x", "ffffffffffffffffc", "\x00"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		b, ctx := inMemory(t), t.Context()
		b.mustImport(longExport("c1", 3, "reply"))

		if message, _, err := b.Message(ctx, "c1", text); !refused(t, err) {
			assert.Equal(t, text, message.ID)
		}
		if page, err := b.Messages(ctx, "c1", text, 2); !refused(t, err) {
			before, err := strconv.Atoi(text)
			if err != nil {
				require.Empty(t, text)
				before = 4
			}
			older := slices.DeleteFunc(b.page("c1", "", 3).Items, func(m *turn.Message) bool { return m.Seq >= before })
			assert.Equal(t, older[max(len(older)-2, 0):], page.Items)
			assert.Equal(t, len(older) > 2, page.Next != "")
		}
		if page, err := b.Activity(ctx, "c1", "m1-x", text, 2); !refused(t, err) {
			assert.Empty(t, page.Items)
			assert.Empty(t, page.Next)
		}
		if page, err := b.Conversations(ctx, store.Query{Cursor: text, Limit: 2}); !refused(t, err) {
			assert.LessOrEqual(t, len(page.Items), 1)
			assert.Empty(t, page.Next)
		}
		if text != "" { // no event has an id that can be guessed
			assert.Equal(t, []turn.EventType{turn.EventReset}, typesOf(b.take(b.watch("c1", text))))
		}
	})
}
