package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/turn"
)

// Apply runs a command on a conversation and stores what it changed. The error is a *turn.Refusal
// if the rules refused it. After another error the command may or may not have taken effect.
func (s *Store) Apply(ctx context.Context, id string, command turn.Command) (*turn.Outcome, error) {
	unlock, err := s.locks.lock(ctx, prefixConversation+id)
	if err != nil {
		return nil, err
	}
	snap := newSnapshot(id, foresee(command)...)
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

// foresee lists the fields that a command is likely to read, which saves a round trip.
func foresee(command turn.Command) []string {
	reader, ok := command.(interface{ Reads() (int, string) })
	if !ok {
		return nil
	}
	seq, key := reader.Reads()
	if key != "" {
		return []string{fieldReceipt(key)}
	}
	return []string{fieldMessage(seq)}
}

type commitResult int

const (
	conflicted commitResult = iota
	committed
	// committedLate means that the relay's workers or settings changed since they were read.
	committedLate
	unchanged
)

func (s *Store) try(ctx context.Context, snap *snapshot, command turn.Command) (*turn.Outcome, commitResult, error) {
	var (
		outcome *turn.Outcome
		before  index
		nonce   = Nonce()
	)
	err := s.inspect(ctx, snap, func(state *turn.State) error {
		view, err := s.viewAt(ctx, snap.epoch)
		if err != nil {
			return err
		}
		before, snap.epoch = indexOf(state), view.epoch
		outcome, err = turn.Apply(state, snap, command, turn.Env{Now: snap.now, Nonce: nonce, Rules: s.rules, Relay: &view.relay})
		return err
	})
	if err != nil {
		return nil, unchanged, err
	}
	writes, err := writesOf(outcome, snap)
	if err != nil || len(writes) == 0 {
		return outcome, unchanged, err
	}
	result, err := s.commit(ctx, snap, nonce, outcome, writes, before)
	return outcome, result, err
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

// revisionsKept is how many later commits may come before a resent commit is no longer recognised.
const revisionsKept = 24

// commitScript runs commands and logs events if the conversation is still at the given revision.
//
// KEYS: conversation, reply, log, old log, relay, deadlines
// ARGV: expected revision, new revision, its nonce, epoch, conversation id, channel,
// last event id, events, rest of the events after the streaming reply (or empty),
// then each command as its length and its words.
// Result: a commitResult.
var commitScript = redis.NewScript(logFunction + `
local found = redis.call('HMGET', KEYS[1], 'rev', 'event')
local revision = found[1] or ''
if revision ~= ARGV[1] then
	return string.find(revision, ARGV[3], 1, true) and 1 or 0
end
redis.call('HSET', KEYS[1], 'rev', ARGV[2], 'event', ARGV[7] ~= '' and ARGV[7] or found[2] or '')
if ARGV[7] ~= '' then
	local events = (found[2] or '') .. ARGV[8]
	if ARGV[9] ~= '' then
		events = events .. cjson.encode(redis.call('GET', KEYS[2]) or '') .. ARGV[9]
	end
	log(KEYS[3], KEYS[4], events)
	redis.call('PUBLISH', ARGV[6], events)
end
local i = 10
while i <= #ARGV do
	local last = i + tonumber(ARGV[i])
	redis.call(unpack(ARGV, i + 1, last))
	i = last + 1
end
if (redis.call('HGET', KEYS[5], 'epoch') or '') ~= ARGV[4] then
	redis.call('ZADD', KEYS[6], 0, ARGV[5])
	return 2
end
return 1`)

func (s *Store) commit(ctx context.Context, snap *snapshot, nonce string, outcome *turn.Outcome, writes []Write, before index) (commitResult, error) {
	id, key := snap.id, prefixConversation+snap.id
	events, err := encodeEvents(id, nonce, outcome.Events)
	if err != nil {
		return unchanged, err
	}
	var after index
	if !outcome.Deleted {
		after = indexOf(outcome.State)
	}
	commands := before.changeTo(after, id)
	if before.fence != after.fence {
		commands = append(commands, command{"HSET", key, fieldFence, after.fence})
	}
	if before.fence != after.fence && before.fence != "" {
		commands = append(commands, command{"DEL", prefixReply + id})
	}
	if outcome.Deleted {
		commands = append(commands, command{"DEL", prefixLog + id, prefixOldLog + id})
	}
	owed := outboxWrites(outcome)
	commands = slices.Concat(commands, merged(writes), merged(owed), tally(outcome))
	for _, worker := range outcome.Wake {
		commands = append(commands, command{"PUBLISH", s.channelWorker(worker), id})
	}

	if s.journal != nil {
		// With a journal there is one process, and it holds the lock, so the script cannot conflict.
		if before.fence != after.fence {
			writes = append(writes, Write{Key: key, Field: fieldPartial})
		}
		if err := s.journal.Save(append(writes, owed...)); err != nil {
			return unchanged, err
		}
		ctx = patient(ctx)
	}
	revision := snap.values[fieldRevision]
	next := nonce + " " + revision[:min(len(revision), revisionsKept*(nonceLength+1))]
	args := []any{revision, next, nonce, snap.epoch, id, s.channelEvents(), events.lastID, events.head, events.tail}
	for _, command := range commands {
		args = append(append(args, len(command)), command...)
	}
	keys := []string{key, prefixReply + id, prefixLog + id, prefixOldLog + id, keyRelay, keyDeadlines}
	result, err := commitScript.Run(ctx, s.redis, keys, args...).Int()
	return commitResult(result), err
}

// merged turns the writes to one hash into few commands, each short enough for Lua's stack.
func merged(writes []Write) []command {
	var commands []command
	for chunk := range slices.Chunk(writes, 100) {
		command := chunk[0].command()
		for _, write := range chunk[1:] {
			command = append(command, write.Field, write.Value)
		}
		commands = append(commands, command)
	}
	return commands
}

// encodedEvents are log lines, short of the first one's predecessor, which only Redis knows. They
// are split where Redis has to put in the streaming reply, so that no delta can slip in between.
type encodedEvents struct{ lastID, head, tail string }

func encodeEvents(conversation, nonce string, events []turn.Event) (encodedEvents, error) {
	var (
		encoded encodedEvents
		lines   strings.Builder
		split   int
	)
	const blankReply = `"reply":""`
	for i, event := range events {
		data, err := json.Marshal(event.Data)
		if err != nil {
			return encoded, fmt.Errorf("%w: %w", ErrCorrupt, err)
		}
		line := Event{previous: encoded.lastID, conversation: conversation, ID: fmt.Sprintf("%s.%d", nonce, i), Type: event.Type, Data: string(data)}.line()
		if event.Streaming {
			split = lines.Len() + strings.Index(line, blankReply) + len(blankReply)
		}
		lines.WriteString(line)
		encoded.lastID = fmt.Sprintf("%s.%d", nonce, i)
	}
	if encoded.head = lines.String(); split > 0 {
		encoded.head, encoded.tail = encoded.head[:split-len(`""`)], encoded.head[split:]
	}
	return encoded, nil
}
