package session

import (
	"context"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// transcript returns about room bytes of the latest exchanges that an agent took part in, oldest first.
func (m *Manager) transcript(ctx context.Context, conversation string, room int) (string, error) {
	const pageSize = 200
	var exchanges []string
	for cursor, more := "", true; more && room > 0; {
		page, err := persist(ctx, m.Log, func() (store.Page[*turn.Message], error) {
			return m.Store.Messages(ctx, conversation, cursor, pageSize)
		})
		if err != nil {
			return "", err
		}
		for _, message := range slices.Backward(page.Items) {
			if text := message.Exchange(); text != "" && room > 0 {
				exchanges, room = append(exchanges, turn.ClipMiddle(text, max(room, 200))), room-len(text)
			}
		}
		cursor, more = page.Next, page.Next != ""
	}
	slices.Reverse(exchanges)
	return strings.Join(exchanges, "\n"), nil
}
