package store

import (
	"bytes"
	"cmp"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/batch"
	"github.com/oar-relay/oar/internal/turn"
)

// A Chunk is reply text on its way to the store. It bypasses the state machine, but not the fence.
type Chunk struct {
	Conversation, Token string
	// ID is a Nonce.
	ID string
	// Number rises from 1 within an attempt, so a copy that comes again, however late, does nothing.
	Number int
	turn.Delta
}

// A PendingChunk has been handed to the store.
type PendingChunk struct {
	chunk Chunk
	store *Store
	batch *batch.Batch[*PendingChunk]
	err   error
}

// ErrGap means that Redis has lost the end of a reply, so the writer has to start it over.
var ErrGap = turn.Refuse(turn.Conflict, "The stored reply ends before this chunk begins.")

// Append starts to add to the reply of a running attempt. The caller must Wait for a chunk before
// it appends the next.
func (s *Store) Append(chunk Chunk) *PendingChunk {
	p := &PendingChunk{chunk: chunk, store: s}
	p.send()
	return p
}

// chunkOverhead is about how many bytes go with a chunk besides its text, which goes twice.
const chunkOverhead = 160

func (p *PendingChunk) send() { p.batch = p.store.appends.Add(p, chunkOverhead+2*len(p.chunk.Text)) }

// Wait returns nil once the chunk is stored, or turn.ErrReplaced or ErrGap. After another error,
// calling it again sends the chunk again.
func (p *PendingChunk) Wait() error {
	if p.batch == nil {
		p.send()
	}
	err := p.batch.Wait()
	p.batch = nil
	return cmp.Or(err, p.err)
}

// gatherChunks makes chunks wait for company, the longer the more of it there is: one call for many
// costs far less than one each. A lone stream never waits.
func gatherChunks(n int) time.Duration { return time.Duration(min(n-1, 5)) * time.Millisecond }

// appendScript adds each chunk whose token is its conversation's fence, and publishes them as one.
// A chunk nearly always begins where the reply ends, so the script appends first and checks after.
//
// ARGV: channel, the prefixes of conversation, reply, log and old log,
// then for each chunk: conversation id, token, event id, number, offset, text, log line.
// Result: for each chunk, 0 if it is stored, 1 if its attempt was replaced, 2 if it would leave a gap.
var appendScript = redis.NewScript(logFunction + `
local results, lines = {}, {}
for i = 6, #ARGV, 7 do
	local id, token, event, number, offset, text, line = unpack(ARGV, i, i + 6)
	local key, reply, result = ARGV[2] .. id, ARGV[3] .. id, 0
	local found = redis.call('HMGET', key, 'fence', 'event', 'chunk')
	if found[1] ~= token then
		result = 1
	elseif tonumber(number) > tonumber(found[3]) then
		offset = tonumber(offset)
		local length = redis.call('APPEND', reply, text) - #text
		if length < offset then
			result = 2
			redis.call('SET', reply, string.sub(redis.call('GET', reply), 1, length))
		else
			if length > offset then
				redis.call('SET', reply, string.sub(redis.call('GET', reply), 1, offset) .. text)
			end
			redis.call('HSET', key, 'event', event, 'chunk', number)
			lines[#lines + 1] = found[2] .. line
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

func (s *Store) appendBatch(pending []*PendingChunk) error {
	args := s.scriptArgs(7 * len(pending))
	lines := bytes.NewBuffer(make([]byte, 0, chunkOverhead*len(pending)))
	for _, p := range pending {
		c, start := &p.chunk, lines.Len()
		if err := writeEvent(lines, "", c.Conversation, c.ID, turn.Event{Type: turn.EventDelta, Data: &c.Delta}); err != nil {
			return err
		}
		args = append(args, &c.Conversation, &c.Token, &c.ID, &c.Number, &c.Offset, &c.Text, lines.Bytes()[start:])
	}
	results, err := appendScript.Run(s.ctx, s.redis, nil, args...).Int64Slice()
	for i, result := range results {
		if pending[i].err = appendErrors[result]; result == 0 {
			s.grown.note(pending[i].chunk.Conversation)
		}
	}
	return err
}
