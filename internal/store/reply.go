package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/turn"
)

// A Chunk is reply text on its way to the store. It bypasses the state machine, but not the fence.
type Chunk struct {
	Conversation, Token string
	// ID is a Nonce. Sending the same chunk again, before any other of its attempt, does nothing.
	ID string
	turn.Delta
}

type pendingChunk struct {
	Chunk
	line string
	done chan error
}

const (
	maxBatch = 500
	// Under load, chunks wait this long for company: one call for many costs far less than one each.
	batchWindow = 5 * time.Millisecond
	busyBatch   = 4
)

// ErrGap means that Redis has lost the end of a reply, so the writer has to start it over.
var ErrGap = turn.Refuse(turn.Conflict, "The stored reply ends before this chunk begins.")

// Append adds to the reply of a running attempt, or returns turn.ErrReplaced or ErrGap.
func (s *Store) Append(ctx context.Context, chunk Chunk) error {
	data, err := json.Marshal(chunk.Delta)
	if err != nil {
		return err
	}
	event := Event{conversation: chunk.Conversation, ID: chunk.ID, Type: turn.EventDelta, Data: string(data)}
	pending := &pendingChunk{Chunk: chunk, line: event.line(), done: make(chan error, 1)}
	select {
	case s.appends <- pending:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-pending.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// writeChunks writes what all conversations have waiting, one call at a time.
func (s *Store) writeChunks() {
	checkpoints := s.newCheckpoints()
	for {
		var batch []*pendingChunk
		select {
		case first := <-s.appends:
			batch = append(batch, first)
		case <-s.ctx.Done():
			return
		}
		for len(batch) < maxBatch && len(s.appends) > 0 {
			batch = append(batch, <-s.appends)
		}
		results, err := s.appendBatch(batch)
		for i, pending := range batch {
			switch {
			case err != nil:
				pending.done <- err
			case results[i] == 0:
				pending.done <- turn.ErrReplaced
			case results[i] == 2:
				pending.done <- ErrGap
			default:
				checkpoints.note(pending.Conversation)
				pending.done <- nil
			}
		}
		if len(batch) >= busyBatch && len(batch) < maxBatch {
			time.Sleep(batchWindow)
		}
	}
}

// appendScript adds each chunk whose token is its conversation's fence, and publishes them as one.
//
// ARGV: channel, the prefixes of conversation, reply, log and old log,
// then for each chunk: conversation id, token, event id, offset, text, log line.
// Result: for each chunk, 1 if it is stored, 0 if its attempt was replaced, 2 if it would leave a gap.
var appendScript = redis.NewScript(logFunction + `
local results, lines = {}, {}
for i = 6, #ARGV, 6 do
	local id, event, offset, text = ARGV[i], ARGV[i + 2], tonumber(ARGV[i + 3]), ARGV[i + 4]
	local found = redis.call('HMGET', ARGV[2] .. id, 'fence', 'event', 'chunk')
	local reply = ARGV[3] .. id
	local length = redis.call('STRLEN', reply)
	local result = found[1] ~= ARGV[i + 1] and 0 or length < offset and 2 or 1
	results[#results + 1] = result
	if result == 1 and found[3] ~= event then
		if length == offset then
			redis.call('APPEND', reply, text)
		else
			redis.call('SET', reply, string.sub(redis.call('GET', reply), 1, offset) .. text)
		end
		redis.call('HSET', ARGV[2] .. id, 'event', event, 'chunk', event)
		lines[#lines + 1] = found[2] .. ARGV[i + 5]
		log(ARGV[4] .. id, ARGV[5] .. id, lines[#lines])
	end
end
if #lines > 0 then
	redis.call('PUBLISH', ARGV[1], table.concat(lines))
end
return results`)

func (s *Store) appendBatch(batch []*pendingChunk) ([]int64, error) {
	args := make([]any, 0, 5+6*len(batch))
	args = append(args, s.channelEvents(), prefixConversation, prefixReply, prefixLog, prefixOldLog)
	for _, c := range batch {
		args = append(args, c.Conversation, c.Token, c.ID, c.Offset, c.Text, c.line)
	}
	return appendScript.Run(s.ctx, s.redis, nil, args...).Int64Slice()
}
