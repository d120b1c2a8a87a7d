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

// A stage builds a conversation's hash under a key that nothing reads, and then renames it.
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
	for len(g.pending) > 0 {
		n, values := 0, []any{}
		for size := 0; n < min(len(g.pending), batchFields) && size < batchBytes; n++ {
			values, size = append(values, g.pending[n].Field, g.pending[n].Value), size+len(g.pending[n].Value)
		}
		pipe := g.store.redis.TxPipeline()
		pipe.HSet(ctx, g.key(), values...)
		pipe.Expire(ctx, g.key(), transferTTL)
		g.staged += n
		if err := exec(ctx, pipe); err != nil {
			return err
		}
		clear(g.pending[:n])
		g.pending = g.pending[n:]
	}
	g.pendingBytes = 0
	return nil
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
	if s.journal != nil {
		// With a journal there is one process, so under the lock the script cannot find another.
		unlock, err := s.locks.lock(ctx, g.target())
		if err != nil {
			return false, err
		}
		defer unlock()
		if err := g.checkExists(ctx); err != nil || g.exists {
			return false, err
		}
		// Out of order, bbolt would take quadratic time to insert them.
		slices.SortFunc(g.pending, func(a, b Write) int { return strings.Compare(a.Field, b.Field) })
		if err := s.journal.Save(g.pending); err != nil {
			return false, err
		}
		ctx = patient(ctx)
	}
	if err := g.flush(ctx); err != nil {
		return false, err
	}
	args := []any{g.nonce, g.staged, events.lastID, s.channelEvents(), events.head}
	for _, command := range (index{}).changeTo(indexOf(g.state), id) {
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
