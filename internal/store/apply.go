package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/oar-relay/oar/internal/turn"
)

// Apply runs a command on a conversation and stores what it changed. The error is a *turn.Refusal
// if the rules refused it. After another error the command may or may not have taken effect.
func (s *Store) Apply(ctx context.Context, id string, command turn.Command) (*turn.Outcome, error) {
	unlock, err := s.locks.lock(ctx, prefixConversation+id)
	if err != nil {
		return nil, err
	}
	snap := s.firstSnapshot(id, command)
	var outcome *turn.Outcome
	result := conflicted
	for result == conflicted && err == nil {
		outcome, result, err = s.try(ctx, snap, command)
	}
	unlock()
	if err != nil || result == unchanged {
		return outcome, err
	}

	ctx = context.WithoutCancel(ctx) // the commit stands, so what it owes is due even if the caller left
	s.committed(ctx, outcome, snap.now)
	if result == committedLate && !outcome.Deleted {
		if _, err := s.Apply(ctx, id, turn.Refresh{}); err != nil {
			s.log.Debug("left a refresh to the janitor", "conversation", id, "error", err)
		}
	}
	return outcome, nil
}

func (s *Store) try(ctx context.Context, snap *snapshot, command turn.Command) (*turn.Outcome, commitResult, error) {
	var (
		outcome *turn.Outcome
		before  index
		writes  []Write
		nonce   = Nonce()
	)
	defer func() { snap.cached = false }()
	err := s.inspect(ctx, snap, func(state *turn.State) error {
		view, err := s.viewAt(ctx, snap.epoch)
		if err != nil {
			return err
		}
		before, snap.epoch = indexOf(state), view.epoch
		outcome, err = turn.Apply(state, snap, command, turn.Env{Now: snap.now, Nonce: nonce, Rules: s.rules, Relay: &view.relay})
		return err
	})
	if err == nil {
		writes, err = writesOf(outcome, snap)
	}
	switch {
	case len(writes) == 0 && snap.cached: // only a commit would show whether the snapshot was current
		return nil, conflicted, nil
	case len(writes) == 0:
		return outcome, unchanged, err
	}
	c, err := s.prepareCommit(snap, nonce, outcome, writes, before)
	if err == nil {
		err = s.commit(c)
	}
	if err != nil {
		return nil, unchanged, err
	}
	if c.result == committed && !outcome.Deleted {
		s.cache(snap, outcome.State, c)
	}
	return outcome, c.result, nil
}

// writesOf returns the durable part of an outcome.
func writesOf(outcome *turn.Outcome, snap *snapshot) ([]Write, error) {
	key := prefixConversation + snap.id
	if outcome.Deleted {
		return []Write{{Key: key}}, nil
	}
	values := map[string]any{fieldState: outcome.State}
	for _, message := range outcome.Messages {
		values[fieldMessage(message.Seq)] = message
	}
	for _, activity := range outcome.Activity {
		values[fieldActivity(turn.SeqOf(activity.MessageID), activity.Index)] = activity
	}
	for idempotencyKey, receipt := range outcome.Receipts {
		values[fieldReceipt(idempotencyKey)] = receipt
	}
	var writes []Write
	for field, value := range values {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
		}
		if string(encoded) != snap.values[field] {
			writes = append(writes, Write{Key: key, Field: field, Value: encoded})
		}
	}
	return writes, nil
}
