package store

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/oar-relay/oar/internal/turn"
)

// fanOut is how many conversations a bulk operation works on at once.
const fanOut = 16

// emptyBatch keeps a commit within Redis's limits even if every text is as long as it may be.
const emptyBatch = 25

// Counts returns the counts of the whole relay.
func (s *Store) Counts(ctx context.Context) (turn.Counts, error) {
	counts, err := s.numbers(ctx, keyCounts)
	return turn.Counts{Pending: counts["pending"], Processing: counts["processing"], Parked: counts["parked"]}, err
}

// PoolLoad returns the number of unfinished messages in each pool.
func (s *Store) PoolLoad(ctx context.Context) (map[string]int, error) {
	return s.numbers(ctx, keyPoolLoad)
}

func (s *Store) numbers(ctx context.Context, key string) (map[string]int, error) {
	fields, err := s.redis.HGetAll(ctx, key).Result()
	numbers := make(map[string]int, len(fields))
	for field, value := range fields {
		numbers[field], _ = strconv.Atoi(value) // only HINCRBY writes them
	}
	return numbers, err
}

// Empty drops every unfinished message, and returns how many there were.
func (s *Store) Empty(ctx context.Context) (int, error) {
	var dropped atomic.Int64
	err := s.eachActive(ctx, func(ctx context.Context, id string) error {
		for {
			outcome, err := s.Apply(ctx, id, turn.Empty{Batch: emptyBatch})
			if err != nil {
				return err
			}
			if dropped.Add(int64(outcome.Dropped)); len(outcome.State.Queue) == 0 {
				return nil
			}
		}
	})
	return int(dropped.Load()), err
}

// Sweep brings every active conversation in line with the relay's workers and settings, unless that
// was done since they last changed.
func (s *Store) Sweep(ctx context.Context) error {
	found, err := s.redis.HMGet(ctx, keyRelay, fieldEpoch, fieldSwept).Result()
	if err != nil || found[0] == found[1] {
		return err
	}
	err = s.eachActive(ctx, func(ctx context.Context, id string) error {
		_, err := s.Apply(ctx, id, turn.Refresh{})
		return err
	})
	if err != nil {
		return err
	}
	return s.redis.HSet(ctx, keyRelay, fieldSwept, found[0]).Err()
}

// Active lists the conversations that have anything unfinished or hold an agent.
func (s *Store) Active(ctx context.Context) ([]string, error) {
	return s.redis.ZRange(ctx, keyActive, 0, -1).Result()
}

func (s *Store) eachActive(ctx context.Context, do func(context.Context, string) error) error {
	ids, err := s.Active(ctx)
	if err != nil {
		return err
	}
	return s.Each(ctx, ids, do)
}

// Each calls do for several conversations at a time. One that is gone or damaged does not hold up
// the rest, but an outage ends the whole.
func (s *Store) Each(ctx context.Context, ids []string, do func(ctx context.Context, id string) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fanOut)
	for _, id := range ids {
		group.Go(func() error {
			err := do(ctx, id)
			switch {
			case errors.Is(err, turn.ErrNoConversation):
				return s.redis.ZRem(ctx, keyDeadlines, id).Err()
			case errors.Is(err, ErrCorrupt):
				s.log.Error("skipped a conversation", "conversation", id, "error", err)
				return nil
			}
			return err
		})
	}
	return group.Wait()
}

// Due lists the conversations that the janitor has to look at by a time.
func (s *Store) Due(ctx context.Context, by time.Time) ([]string, error) {
	return s.redis.ZRangeArgs(ctx, redis.ZRangeArgs{Key: keyDeadlines, ByScore: true, Start: "-inf", Stop: by.UnixMicro()}).Result()
}
