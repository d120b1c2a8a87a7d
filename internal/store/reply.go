package store

import (
	"cmp"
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
	err  error
}

// ErrGap means that Redis has lost the end of a reply, so the writer has to start it over.
var ErrGap = turn.Refuse(turn.Conflict, "The stored reply ends before this chunk begins.")

// Append adds to the reply of a running attempt, or returns turn.ErrReplaced or ErrGap.
func (s *Store) Append(chunk Chunk) error {
	data, err := json.Marshal(chunk.Delta)
	if err != nil {
		return err
	}
	event := Event{conversation: chunk.Conversation, ID: chunk.ID, Type: turn.EventDelta, Data: string(data)}
	pending := &pendingChunk{Chunk: chunk, line: event.line()}
	err = s.appends.Do(pending, len(pending.line)+len(chunk.Text))
	return cmp.Or(err, pending.err)
}

// gatherChunks makes chunks wait for company, the longer the more of it there is: one call for many
// costs far less than one each. A lone stream never waits.
func gatherChunks(n int) time.Duration { return time.Duration(min(n-1, 20)) * time.Millisecond }

// appendScript adds each chunk whose token is its conversation's fence, and publishes them as one.
// A chunk nearly always begins where the reply ends, so the script appends first and checks after.
//
// ARGV: channel, the prefixes of conversation, reply, log and old log,
// then for each chunk: conversation id, token, event id, offset, text, log line.
// Result: for each chunk, 0 if it is stored, 1 if its attempt was replaced, 2 if it would leave a gap.
var appendScript = redis.NewScript(logFunction + `
local results, lines = {}, {}
for i = 6, #ARGV, 6 do
	local id, event, offset, text = ARGV[i], ARGV[i + 2], tonumber(ARGV[i + 3]), ARGV[i + 4]
	local key, reply, result = ARGV[2] .. id, ARGV[3] .. id, 0
	local found = redis.call('HMGET', key, 'fence', 'event', 'chunk')
	if found[1] ~= ARGV[i + 1] then
		result = 1
	elseif found[3] ~= event then
		local length = redis.call('APPEND', reply, text) - #text
		if length < offset then
			result = 2
			redis.call('SET', reply, string.sub(redis.call('GET', reply), 1, length))
		else
			if length > offset then
				redis.call('SET', reply, string.sub(redis.call('GET', reply), 1, offset) .. text)
			end
			redis.call('HSET', key, 'event', event, 'chunk', event)
			lines[#lines + 1] = found[2] .. ARGV[i + 5]
			log(ARGV[4], ARGV[5], id, lines[#lines])
		end
	end
	results[#results + 1] = result
end
if #lines > 0 then
	redis.call('PUBLISH', ARGV[1], table.concat(lines))
end
return results`)

var appendErrors = []error{nil, turn.ErrReplaced, ErrGap}

func (s *Store) appendBatch(batch []*pendingChunk) error {
	args := s.scriptArgs(6 * len(batch))
	for _, c := range batch {
		args = append(args, &c.Conversation, &c.Token, &c.ID, &c.Offset, &c.Text, &c.line)
	}
	results, err := appendScript.Run(s.ctx, s.redis, nil, args...).Int64Slice()
	for i, result := range results {
		if batch[i].err = appendErrors[result]; result == 0 {
			s.grown.note(batch[i].Conversation)
		}
	}
	return err
}
