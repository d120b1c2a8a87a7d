package store

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func FuzzTextCannotForgeOrBreakAnEvent(f *testing.F) {
	for _, seed := range []string{"", "plain", "a\tb\nc\r\n", `"reply":""`, "x\tc1\tid\tdeleted\t{}\n", "\xff\u2028"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_ = slices.Collect(parseEvents(text)) // whatever is in Redis must not panic
		encoded, err := encodeEvents("c1", "nonce", []turn.Event{
			{Type: turn.EventActivity, Data: turn.Activity{Summary: text}},
			{Type: turn.EventMessage, Data: turn.Message{Text: text, Earlier: []turn.Earlier{{Reply: text}}}, Streaming: true},
		})
		require.NoError(t, err)

		events := slices.Collect(parseEvents("before" + encoded.head + `"so far"` + encoded.tail))
		require.Len(t, events, 2)
		require.Equal(t, []string{"before", events[0].ID, encoded.lastID}, []string{events[0].previous, events[1].previous, events[1].ID})
		var message turn.Message
		require.NoError(t, json.Unmarshal([]byte(events[1].Data), &message))
		require.Equal(t, "so far", message.Reply)
		require.Equal(t, string([]rune(text)), message.Text)
	})
}
