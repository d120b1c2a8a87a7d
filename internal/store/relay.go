package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/turn"
)

// A view is the relay's shared state at one epoch. Every read of a conversation also reads the
// epoch, so the view is cached and yet never out of date.
type view struct {
	epoch string
	relay turn.Relay
}

// Relay returns the settings, the workers and the gaps. The caller must not change them.
func (s *Store) Relay(ctx context.Context) (*turn.Relay, error) {
	pipe := s.redis.Pipeline()
	epoch := pipe.HGet(ctx, keyRelay, fieldEpoch)
	if err := exec(ctx, pipe); err != nil {
		return nil, err
	}
	view, err := s.viewAt(ctx, epoch.Val())
	if err != nil {
		return nil, err
	}
	return &view.relay, nil
}

func (s *Store) viewAt(ctx context.Context, epoch string) (*view, error) {
	if cached := s.view.Load(); cached != nil && cached.epoch == epoch {
		return cached, nil
	}
	pipe := s.redis.TxPipeline()
	latest, gaps := pipe.HGet(ctx, keyRelay, fieldEpoch), pipe.LRange(ctx, keyGaps, 0, -1)
	settings, workers := pipe.HGetAll(ctx, keySettings), pipe.HGetAll(ctx, keyWorkers)
	recipients := pipe.HKeys(ctx, keyRecipients)
	if err := exec(ctx, pipe); err != nil {
		return nil, err
	}
	fresh := &view{epoch: latest.Val(), relay: turn.Relay{Recipients: recipients.Val()}}
	for _, setting := range settings.Val() {
		if err := decode(setting, &fresh.relay.Settings); err != nil {
			return nil, err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(workers.Val())) {
		var worker turn.Worker
		if err := decode(workers.Val()[id], &worker); err != nil {
			return nil, err
		}
		fresh.relay.Workers = append(fresh.relay.Workers, worker)
	}
	for _, gap := range gaps.Val() {
		var from, to int64
		if _, err := fmt.Sscan(gap, &from, &to); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
		}
		fresh.relay.Gaps = append(fresh.relay.Gaps, turn.Gap{From: time.UnixMilli(from).UTC(), To: time.UnixMilli(to).UTC()})
	}
	s.view.Store(fresh)
	return fresh, nil
}

// change alters the relay's shared state and applies that to every conversation that it can affect.
// If the sweep is cut short, the janitor finishes it.
func (s *Store) change(ctx context.Context, writes []Write, commands ...command) error {
	if err := s.writeWith(ctx, writes, append(commands, command{"HSET", keyRelay, fieldEpoch, Nonce()})...); err != nil {
		return err
	}
	return s.Sweep(ctx)
}

// SettingsChange changes the settings that are not nil.
type SettingsChange struct {
	MaxTurn, BackgroundTimeout *time.Duration
	Paused                     *bool
}

// ChangeSettings applies to turns that are already running.
func (s *Store) ChangeSettings(ctx context.Context, change SettingsChange) error {
	var writes []Write
	// A field for each, so that two changes at once cannot undo one another.
	set := func(field string, settings turn.Settings) {
		encoded, _ := json.Marshal(settings) // numbers and booleans always encode
		writes = append(writes, Write{Key: keySettings, Field: field, Value: encoded})
	}
	if change.MaxTurn != nil {
		set("max_turn", turn.Settings{MaxTurn: change.MaxTurn})
	}
	if change.BackgroundTimeout != nil {
		set("background_timeout", turn.Settings{BackgroundTimeout: change.BackgroundTimeout})
	}
	if change.Paused != nil {
		set("paused", turn.Settings{Paused: *change.Paused})
	}
	return s.change(ctx, writes)
}

// passScript notes a janitor's pass, and a gap if the last one was too long ago. It is one step,
// so that no other janitor can judge a turn between the two.
//
// KEYS: relay, gaps
// ARGV: now, the longest silence that is no gap (both in ms), a new epoch
var passScript = redis.NewScript(`
local last = redis.call('HGET', KEYS[1], 'passed') or ARGV[1]
local silence = tonumber(ARGV[1]) - tonumber(last)
if silence > tonumber(ARGV[2]) then
	redis.call('RPUSH', KEYS[2], last .. ' ' .. ARGV[1])
	redis.call('LTRIM', KEYS[2], -256, -1)
	redis.call('HSET', KEYS[1], 'epoch', ARGV[3])
end
if silence >= 0 then
	redis.call('HSET', KEYS[1], 'passed', ARGV[1])
end
return 0`)

// BeginPass returns the time up to which a janitor may judge: every gap before it is on record.
func (s *Store) BeginPass(ctx context.Context, longestSilence time.Duration) (time.Time, error) {
	now, err := s.redis.Time(ctx).Result()
	if err != nil {
		return now, err
	}
	s.skew.Store(int64(time.Until(now)))
	return now.UTC(), passScript.Run(ctx, s.redis, []string{keyRelay, keyGaps}, now.UnixMilli(), longestSilence.Milliseconds(), Nonce()).Err()
}
