package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/turn"
)

// Register adds a worker or updates it. Its heartbeat must be there first.
func (s *Store) Register(ctx context.Context, worker turn.Worker) error {
	encoded, err := json.Marshal(worker)
	if err != nil {
		return err
	}
	s.recent.serve(worker.ID)
	return s.change(ctx, nil, command{"HSET", keyWorkers, worker.ID, encoded})
}

// Deregister removes a worker, which moves all its work elsewhere.
func (s *Store) Deregister(ctx context.Context, id string) error {
	return s.change(ctx, nil, command{"HDEL", keyWorkers, id}, command{"DEL", prefixHeartbeat + id})
}

// A Heartbeat is a worker's latest report.
type Heartbeat struct {
	At    time.Time `json:"at"`
	Turns int       `json:"turns"`
}

// Beat refreshes a worker's heartbeat and reports the attempts that it works on. It returns whether
// the worker is still registered.
func (s *Store) Beat(ctx context.Context, worker string, tokens []string, ttl time.Duration) (registered bool, err error) {
	now, err := s.redis.Time(ctx).Result()
	if err != nil {
		return false, err
	}
	encoded, err := json.Marshal(Heartbeat{At: now.UTC(), Turns: len(tokens)})
	if err != nil {
		return false, err
	}
	pipe := s.redis.Pipeline()
	pipe.Set(ctx, prefixHeartbeat+worker, encoded, ttl)
	reports := make([]redis.Z, len(tokens))
	for i, token := range tokens {
		reports[i] = redis.Z{Score: float64(now.UnixMicro()), Member: token}
	}
	if len(reports) > 0 {
		pipe.ZAddXX(ctx, keyReported, reports...) // XX: a replaced attempt stays out
	}
	exists := pipe.HExists(ctx, keyWorkers, worker)
	err = exec(ctx, pipe)
	return exists.Val(), err
}

// Heartbeats returns the heartbeats that have not expired, by worker.
func (s *Store) Heartbeats(ctx context.Context, workers []turn.Worker) (map[string]Heartbeat, error) {
	pipe := s.redis.Pipeline()
	found := map[string]*redis.StringCmd{}
	for _, worker := range workers {
		found[worker.ID] = pipe.Get(ctx, prefixHeartbeat+worker.ID)
	}
	if err := exec(ctx, pipe); err != nil {
		return nil, err
	}
	beats := map[string]Heartbeat{}
	for id, cmd := range found {
		var beat Heartbeat
		if decode(cmd.Val(), &beat) == nil {
			beats[id] = beat
		}
	}
	return beats, nil
}

// ReportedAt returns when a worker last reported an attempt, or a time long ago.
func (s *Store) ReportedAt(ctx context.Context, token string) (time.Time, error) {
	pipe := s.redis.Pipeline()
	score := pipe.ZScore(ctx, keyReported, token)
	err := exec(ctx, pipe)
	return time.UnixMicro(int64(score.Val())).UTC(), err
}
