package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/oar-relay/oar/internal/turn"
)

// restore rebuilds all that a journal does not keep, from the conversations that it does.
func (s *Store) restore(ctx context.Context) error {
	ctx = withoutTimeout(ctx)
	keys, err := s.redis.Keys(ctx, prefixConversation+"*").Result()
	if err != nil {
		return err
	}
	boot := Nonce() // no event id of an earlier run is known any more
	for batch := range slices.Chunk(keys, 500) {
		read, write := s.redis.Pipeline(), s.redis.Pipeline()
		found := make([]*redis.SliceCmd, len(batch))
		for i, key := range batch {
			found[i] = read.HMGet(ctx, key, fieldState, fieldPartial)
		}
		if err := exec(ctx, read); err != nil {
			return err
		}
		for i, key := range batch {
			encoded, _ := found[i].Val()[0].(string)
			state := &turn.State{}
			if err := decode(encoded, state); err != nil {
				return fmt.Errorf("conversation %s: %w", strings.TrimPrefix(key, prefixConversation), err)
			}
			write.HSet(ctx, key, fieldRevision, boot, fieldEvent, boot, fieldFence, state.Fence(), fieldChunk, 0)
			if partial, ok := found[i].Val()[1].(string); ok {
				write.Set(ctx, prefixReply+state.ID, partial, 0)
				write.HDel(ctx, key, fieldPartial)
			}
			for _, command := range (index{}).changeTo(indexOf(state), state.ID) {
				write.Do(ctx, command...)
			}
		}
		if err := exec(ctx, write); err != nil {
			return err
		}
	}
	return nil
}

// checkpointInterval is how much of a streaming reply a crash can take from a journal. A finished
// reply is always whole, as it is part of a commit.
const checkpointInterval = 2 * time.Second

// checkpoints collects the conversations whose reply has grown. It is nil without a journal.
type checkpoints struct {
	mu    sync.Mutex
	grown map[string]struct{}
}

func (s *Store) newCheckpoints() *checkpoints {
	if s.journal == nil {
		return nil
	}
	c := &checkpoints{grown: map[string]struct{}{}}
	s.background.Go(func() {
		for {
			select {
			case <-time.After(checkpointInterval):
				s.checkpoint(c.take())
			case <-s.ctx.Done():
				return
			}
		}
	})
	return c
}

func (c *checkpoints) note(id string) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.grown[id] = struct{}{}
	}
}

func (c *checkpoints) take() map[string]struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	grown := c.grown
	c.grown = map[string]struct{}{}
	return grown
}

func (s *Store) checkpoint(ids map[string]struct{}) {
	var group errgroup.Group
	group.SetLimit(fanOut)
	for id := range ids {
		group.Go(func() error {
			unlock, err := s.locks.lock(s.ctx, prefixConversation+id)
			if err != nil {
				return err
			}
			defer unlock()
			reply, err := s.redis.Get(s.ctx, prefixReply+id).Bytes()
			if errors.Is(err, redis.Nil) {
				return nil // the attempt has ended
			} else if err != nil {
				return err
			}
			return s.journal.Save([]Write{{Key: prefixConversation + id, Field: fieldPartial, Value: reply}})
		})
	}
	if err := group.Wait(); err != nil && s.ctx.Err() == nil {
		s.log.Warn("cannot save a streaming reply", "error", err)
	}
}
