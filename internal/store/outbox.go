package store

import (
	"context"
	"encoding/json"

	"github.com/oar-relay/oar/internal/turn"
)

// Outbox holds each notification, under its key, from the commit that owes it until it is sent or
// given up.
func (s *Store) Outbox() Table[turn.Notification] {
	return Table[turn.Notification]{store: s, key: keyOutbox}
}

// CleanUps holds each clean-up, under its home, from the commit that owes it until it is done.
func (s *Store) CleanUps() Table[turn.CleanUp] {
	return Table[turn.CleanUp]{store: s, key: keyCleanUps}
}

// owedWrites returns the notifications and the clean-up that an outcome owes.
func owedWrites(outcome *turn.Outcome) []Write {
	var writes []Write
	if cleanUp := outcome.CleanUp; cleanUp != nil {
		encoded, _ := json.Marshal(cleanUp) // strings and Redis's time always encode
		writes = append(writes, Write{Key: keyCleanUps, Field: "e:" + cleanUp.Home, Value: encoded})
	}
	for _, notification := range outcome.Notifications {
		encoded, _ := json.Marshal(notification) // strings and Redis's time always encode
		writes = append(writes, Write{Key: keyOutbox, Field: "e:" + notification.Key(), Value: encoded})
	}
	return writes
}

// Recipients returns those who are notified, each with what its channel has to remember of it.
func (s *Store) Recipients(ctx context.Context) (map[string]string, error) {
	return s.redis.HGetAll(ctx, keyRecipients).Result()
}

// PutRecipient makes every later commit, in any process, owe its notifications to a recipient.
func (s *Store) PutRecipient(ctx context.Context, id, address string) error {
	return s.change(ctx, []Write{{Key: keyRecipients, Field: id, Value: []byte(address)}})
}

// DeleteRecipient undoes PutRecipient.
func (s *Store) DeleteRecipient(ctx context.Context, id string) error {
	return s.change(ctx, []Write{{Key: keyRecipients, Field: id}})
}
