package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/turn"
)

// A stage builds a conversation's hash under a key that nothing reads, and then renames it. With a
// journal, it collects the hash in memory instead.
type stage struct {
	store *Store
	state *turn.State
	nonce string
	// exists means that the relay has the conversation already, so nothing is kept.
	exists bool

	pending      []Write
	pendingBytes int
	// staged counts the fields that may be in Redis, under the stage's key.
	staged int
}

func (s *Store) newStage(ctx context.Context, state *turn.State) (*stage, error) {
	g := &stage{store: s, state: state, nonce: Nonce()}
	return g, g.checkExists(ctx)
}

func (g *stage) key() string    { return prefixTransfer + g.nonce }
func (g *stage) target() string { return prefixConversation + g.state.ID }

func (g *stage) checkExists(ctx context.Context) (err error) {
	g.exists, err = g.store.redis.HExists(ctx, g.target(), fieldState).Result()
	return err
}

func (g *stage) add(ctx context.Context, field string, value any) error {
	if g.exists {
		return nil
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return flaw("%v", err)
	}
	g.pending, g.pendingBytes = append(g.pending, Write{Key: g.target(), Field: field, Value: encoded}), g.pendingBytes+len(encoded)
	// A journal has to get the whole in one write. It is for a store in this process's memory anyway.
	if g.store.journal != nil || g.pendingBytes < batchBytes && len(g.pending) < batchFields {
		return nil
	}
	return g.flush(ctx)
}

func (g *stage) flush(ctx context.Context) error {
	if len(g.pending) == 0 {
		return nil
	}
	values := make([]any, 0, 2*len(g.pending))
	for _, write := range g.pending {
		values = append(values, write.Field, write.Value)
	}
	g.staged += len(g.pending)
	g.pending, g.pendingBytes = nil, 0
	pipe := g.store.redis.TxPipeline()
	pipe.HSet(ctx, g.key(), values...)
	pipe.Expire(ctx, g.key(), transferTTL)
	return exec(ctx, pipe)
}

// discard removes what was staged and not published. If that fails, it expires.
func (g *stage) discard(ctx context.Context) {
	if g.staged > 0 {
		g.store.redis.Unlink(context.WithoutCancel(ctx), g.key())
	}
}

// publishScript makes a staged hash a conversation, unless that exists.
//
// KEYS: stage, conversation
// ARGV: nonce, how many fields were staged, last event id, channel, events,
// then each command as its length and its words.
// Result: 1 if the conversation is this one, 0 if it is another, -1 if the stage has expired.
var publishScript = redis.NewScript(`
local revision = redis.call('HGET', KEYS[2], 'rev')
if revision then
	return string.find(revision, ARGV[1], 1, true) and 1 or 0
end
if redis.call('HLEN', KEYS[1]) ~= tonumber(ARGV[2]) then
	return -1
end
redis.call('HSET', KEYS[1], 'rev', ARGV[1], 'event', ARGV[3])
redis.call('RENAME', KEYS[1], KEYS[2])
redis.call('PERSIST', KEYS[2])
local i = 6
while i <= #ARGV do
	local last = i + tonumber(ARGV[i])
	redis.call(unpack(ARGV, i + 1, last))
	i = last + 1
end
redis.call('PUBLISH', ARGV[4], ARGV[5])
return 1`)

var errStageExpired = errors.New("the import stood still for too long")

// publish adds the state, makes the conversation visible, and reports whether it was new.
func (g *stage) publish(ctx context.Context) (added bool, err error) {
	s, id := g.store, g.state.ID
	if err := g.add(ctx, fieldState, g.state); err != nil || g.exists {
		return false, err
	}
	events, err := encodeEvents(id, g.nonce, []turn.Event{{Type: turn.EventConversation, Data: g.state.View(s.rules)}})
	if err != nil {
		return false, err
	}
	indexes := (index{}).changeTo(indexOf(g.state), id)
	if s.journal != nil {
		return g.saveWhole(ctx, append(indexes,
			command{"HSET", g.target(), fieldRevision, g.nonce, fieldEvent, events.lastID}, command{"PUBLISH", s.channelEvents(), events.head}))
	}
	if err := g.flush(ctx); err != nil {
		return false, err
	}
	args := []any{g.nonce, g.staged, events.lastID, s.channelEvents(), events.head}
	for _, command := range indexes {
		args = append(append(args, len(command)), command...)
	}
	result, err := publishScript.Run(ctx, s.redis, []string{g.key(), g.target()}, args...).Int()
	switch result {
	case -1:
		return false, errStageExpired
	case 1:
		g.staged = 0
	}
	return result == 1, err
}

// saveWhole is publish with a journal. There is one process then, so its lock does the job of the
// script, which the embedded store would take far longer to run.
func (g *stage) saveWhole(ctx context.Context, commands []command) (added bool, err error) {
	unlock, err := g.store.locks.lock(ctx, g.target())
	if err != nil {
		return false, err
	}
	defer unlock()
	if err := g.checkExists(ctx); err != nil || g.exists {
		return false, err
	}
	// Out of order, bbolt would take quadratic time to insert them.
	slices.SortFunc(g.pending, func(a, b Write) int { return strings.Compare(a.Field, b.Field) })
	if err := g.store.journal.Save(g.pending); err != nil {
		return false, err
	}
	ctx = withoutTimeout(ctx)
	pipe := g.store.redis.TxPipeline()
	for _, command := range append(combined(commandsOf(g.pending)), commands...) {
		pipe.Do(ctx, command...)
	}
	err = exec(ctx, pipe)
	return err == nil, err
}
