package store_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

func TestTranscriptPagesGoFromNewestToOldest(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(nil)
		assert.Empty(t, b.page(id, "", 2).Items)
		for i := range 5 {
			b.send(id, strconv.Itoa(i+1))
		}
		newest := b.page(id, "", 2)
		b.send(id, "sent between two pages")
		middle := b.page(id, newest.Next, 2)
		oldest := b.page(id, middle.Next, 2)

		assert.Equal(t, []string{"4", "5"}, texts(newest.Items))
		assert.Equal(t, []string{"2", "3"}, texts(middle.Items))
		assert.Equal(t, []string{"1"}, texts(oldest.Items))
		assert.Empty(t, oldest.Next)
		_, err := b.Messages(t.Context(), id, "nonsense", 2)
		require.ErrorContains(t, err, "cursor")
	})
}

func TestActivityIsPagedOldestFirst(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		id := b.create(nil)
		b.send(id, "hi")
		running := b.claim(id)
		for _, text := range []string{"a", "b", "c"} {
			b.apply(id, turn.Note{Attempt: running.Attempt, Remark: turn.Remark{Text: text}})
		}
		first, err := b.Activity(t.Context(), id, running.MessageID, "", 2)
		require.NoError(t, err)
		rest, err := b.Activity(t.Context(), id, running.MessageID, first.Next, 2)
		require.NoError(t, err)

		require.Len(t, first.Items, 2)
		require.Len(t, rest.Items, 1)
		assert.Equal(t, "abc", first.Items[0].Summary+first.Items[1].Summary+rest.Items[0].Summary)
		assert.Empty(t, rest.Next)
	})
}

func TestConversationsAreListedNewestFirstAndByLabel(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		var all, even, sixth []string
		for i := range 14 {
			id := b.create(map[string]string{"two": strconv.Itoa(i % 2), "three": strconv.Itoa(i % 3)})
			all = slices.Insert(all, 0, id)
			if i%2 == 0 {
				even = slices.Insert(even, 0, id)
			}
			if i%6 == 0 {
				sixth = slices.Insert(sixth, 0, id)
			}
		}
		list := func(query store.Query) (ids []string) {
			for query.Limit = 2; ; {
				page, err := b.Conversations(t.Context(), query)
				require.NoError(t, err)
				for _, item := range page.Items {
					ids = append(ids, item.ID)
				}
				if query.Cursor = page.Next; page.Next == "" {
					return ids
				}
			}
		}
		assert.Equal(t, all, list(store.Query{}))
		assert.Equal(t, even, list(store.Query{Labels: map[string]string{"two": "0"}}))
		assert.Equal(t, sixth, list(store.Query{Labels: map[string]string{"two": "0", "three": "0"}}))
		assert.Empty(t, list(store.Query{Labels: map[string]string{"two": "9"}}))

		b.send(sixth[2], "the oldest is used again")
		assert.Equal(t, []string{sixth[2], sixth[0], sixth[1]}, list(store.Query{ByUpdate: true, Labels: map[string]string{"two": "0", "three": "0"}}))
	})
}
