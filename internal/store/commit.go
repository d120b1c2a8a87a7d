package store

import (
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/turn"
)

// A commit is one outcome on its way to Redis.
type commit struct {
	snap   *snapshot
	nonce  string
	events encodedEvents
	// durable is what a journal keeps of commands.
	durable  []Write
	commands []command
	revision string
	result   commitResult
}

type commitResult int

const (
	conflicted commitResult = iota
	committed
	// committedLate means that the relay's workers or settings changed since they were read.
	committedLate
	// heldUp means that another commit of the batch conflicted.
	heldUp
	unchanged
)

// revisionsKept is how many later commits may come before a resent commit is no longer recognised.
const revisionsKept = 24

func (s *Store) prepareCommit(snap *snapshot, nonce string, outcome *turn.Outcome, writes []Write, before index) (c *commit, err error) {
	id, key, revision := snap.id, prefixConversation+snap.id, snap.values[fieldRevision]
	c = &commit{
		snap: snap, nonce: nonce, durable: append(writes, owedWrites(outcome)...),
		revision: nonce + " " + revision[:min(len(revision), revisionsKept*(nonceLength+1))],
	}
	if c.events, err = encodeEvents(id, nonce, outcome.Events); err != nil {
		return nil, err
	}
	var after index
	if outcome.Deleted {
		c.commands = []command{{"DEL", prefixLog + id, prefixOldLog + id}}
	} else {
		after = indexOf(outcome.State)
		head := command{"HSET", key, fieldRevision, c.revision}
		if c.events.lastID != "" {
			head = append(head, fieldEvent, c.events.lastID)
		}
		if before.fence != after.fence {
			head = append(head, fieldFence, after.fence, fieldChunk, 0)
		}
		c.commands = []command{head}
	}
	c.commands = slices.Concat(c.commands, commandsOf(c.durable), before.changeTo(after, id), countMilestones(outcome))
	if before.fence != after.fence && before.fence != "" {
		c.commands = append(c.commands, command{"DEL", prefixReply + id})
		c.durable = append(c.durable, Write{Key: key, Field: fieldPartial})
	}
	for _, worker := range outcome.Wake {
		c.commands = append(c.commands, command{"PUBLISH", s.channelWorker(worker), id})
	}
	return c, nil
}

// commit sets a commit's result.
func (s *Store) commit(c *commit) error {
	size := len(c.events.head) + len(c.events.tail) + SizeOf(c.durable)
	switch {
	case s.journal != nil: // there is one process, and it holds the lock, so the script cannot conflict
		if err := s.journal.Save(c.durable); err != nil {
			return err
		}
	case size > maxBatchBytes: // on a slow link it would hold up every other conversation
		return s.commitBatch([]*commit{c})
	}
	return s.commits.Add(c, size).Wait()
}

// commitScript makes the commits of several conversations if each is still at the revision that it
// was read at, and otherwise none. That lets them share commands, which is most of a script's cost.
//
// KEYS: relay, deadlines
// ARGV: channel, the prefixes of conversation, reply, log and old log, the number of commits,
// then for each: conversation id, expected nonce, new nonce, epoch, 1 if it was cached, a field
// that must not exist, events, rest of the events after the streaming reply (or empty),
// then each command as its length and its words.
// Result: a commitResult for each.
var commitScript = redis.NewScript(logFunction + `
local epoch = redis.call('HGET', KEYS[1], 'epoch') or ''
local first, step = 7, 8
local last = first + step * (tonumber(ARGV[6]) - 1)
local conflicted, committed, committedLate, heldUp = 0, 1, 2, 3
local results, latest, conflict, resent = {}, {}, false, false
for i = first, last, step do
	local id, expected, nonce, readEpoch, cached, absent = unpack(ARGV, i, i + 5)
	local found = redis.call('HMGET', ARGV[2] .. id, 'rev', 'event', absent)
	local revision, late = found[1] or '', epoch ~= readEpoch
	local result = late and committedLate or committed
	if string.sub(revision, 1, #nonce) ~= expected or found[3] or late and cached == '1' then
		result, conflict = conflicted, true
		-- It is all or none, so one nonce that is there shows that this whole call has run before.
		resent = resent or string.find(revision, nonce, 1, true)
	end
	results[#results + 1], latest[i] = result, found[2] or ''
end
if conflict then
	for n, result in ipairs(results) do
		if resent then
			results[n] = committed
		elseif result ~= conflicted then
			results[n] = heldUp
		end
	end
	return results
end

local published = {}
for i = first, last, step do
	local id, head, tail = ARGV[i], ARGV[i + 6], ARGV[i + 7]
	if head ~= '' then
		local events = latest[i] .. head
		if tail ~= '' then
			events = events .. cjson.encode(redis.call('GET', ARGV[3] .. id) or '') .. tail
		end
		log(ARGV[4], ARGV[5], id, events)
		published[#published + 1] = events
	end
end
local i = last + step
while i <= #ARGV do
	local stop = i + tonumber(ARGV[i])
	redis.call(unpack(ARGV, i + 1, stop))
	i = stop + 1
end
for n, result in ipairs(results) do
	if result == committedLate then
		redis.call('ZADD', KEYS[2], 0, ARGV[first + step * (n - 1)])
	end
end
if #published > 0 then
	redis.call('PUBLISH', ARGV[1], table.concat(published))
end
return results`)

// commitBatch runs the script until every commit has gone through or has conflicted.
func (s *Store) commitBatch(batch []*commit) error {
	ctx := s.ctx
	if s.journal != nil {
		ctx = withoutTimeout(ctx)
	}
	for len(batch) > 0 {
		args := append(s.scriptArgs(48*len(batch)), len(batch))
		var commands []command
		for _, c := range batch {
			revision := c.snap.values[fieldRevision]
			args = append(args, c.snap.id, revision[:min(len(revision), nonceLength)], c.nonce, c.snap.epoch, c.snap.cached, c.snap.presumedAbsent, c.events.head, c.events.tail)
			commands = append(commands, c.commands...)
		}
		for _, command := range combined(commands) {
			args = append(append(args, len(command)), command...)
		}
		results, err := commitScript.Run(ctx, s.redis, []string{keyRelay, keyDeadlines}, args...).Int64Slice()
		if err != nil {
			return err
		}
		for i, c := range batch {
			c.result = commitResult(results[i])
		}
		batch = slices.DeleteFunc(slices.Clone(batch), func(c *commit) bool { return c.result != heldUp })
	}
	return nil
}

// scriptArgs returns what both scripts start with, with room for more.
func (s *Store) scriptArgs(room int) []any {
	return append(make([]any, 0, 6+room), s.channelEvents(), prefixConversation, prefixReply, prefixLog, prefixOldLog)
}
