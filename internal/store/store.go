// Package store keeps conversations in Redis and is the only code that knows its keys. It runs
// commands through package turn and commits each outcome whole or not at all.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/batch"
	"github.com/oar-relay/oar/internal/turn"
)

// Format is the version of the stored data that this build reads and writes.
const Format = 1

// ErrCorrupt marks stored data that cannot be read. Any other error that is not a *turn.Refusal
// means that the store is out of reach for now.
var ErrCorrupt = errors.New("stored data is damaged")

// ErrDisk marks a write that a journal could not make. It changed nothing.
var ErrDisk = errors.New("cannot write to disk")

// maxBatchBytes keeps a script short, as Redis does nothing else while it runs.
const maxBatchBytes = 256 << 10

// Options configure a store.
type Options struct {
	Backend Backend
	Rules   *turn.Rules
	// Committed is called after each commit, to enqueue what the outcome asks for.
	Committed func(ctx context.Context, outcome *turn.Outcome, now time.Time)
	Log       *slog.Logger
}

// A Store is safe for concurrent use, and any number of them may share one Redis.
type Store struct {
	redis         *redis.Client
	journal       Journal
	rules         *turn.Rules
	committed     func(context.Context, *turn.Outcome, time.Time)
	log           *slog.Logger
	channelPrefix string

	locks   locks
	view    atomic.Pointer[view]
	skew    atomic.Int64 // Redis's clock less ours
	recent  recent
	commits batch.Queue[*commit]
	appends batch.Queue[*PendingChunk]
	grown   *checkpoints
	hub     hub
	callers callers

	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
	background sync.WaitGroup
}

// Open connects to the backend. It refuses data in a newer format, and leaves that untouched.
func Open(ctx context.Context, options Options) (*Store, error) {
	client := options.Backend.Connect()
	client.AddHook(TimeoutHook{})
	s := &Store{
		redis: client, journal: options.Backend.Journal, rules: options.Rules, committed: options.Committed, log: options.Log,
		channelPrefix: fmt.Sprintf("oar:%d:", client.Options().DB),
	}
	s.commits.Run, s.commits.MaxSize = s.commitBatch, maxBatchBytes
	s.appends.Run, s.appends.MaxSize, s.appends.Pause = s.appendBatch, maxBatchBytes, gatherChunks
	if s.journal == nil {
		s.commits.Patience, s.appends.Patience = Timeout, Timeout
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.grown = s.newCheckpoints()
	return s, nil
}

func (s *Store) prepare(ctx context.Context) error {
	found, err := s.redis.HGet(ctx, keyFormat, "version").Int()
	switch {
	case err != nil && !errors.Is(err, redis.Nil):
		return fmt.Errorf("cannot reach Redis: %w", err)
	case found > Format:
		return fmt.Errorf("the stored data has format %d, and this build of OAR knows only format %d: run a newer build; the data was not changed", found, Format)
	case s.journal != nil:
		err = s.restore(ctx)
	default:
		err = s.checkRedis(ctx)
	}
	if err != nil || found == Format {
		return err
	}
	return s.write(ctx, Write{Key: keyFormat, Field: "version", Value: []byte(strconv.Itoa(Format))})
}

// checkRedis asks INFO, since hosted Redis often refuses CONFIG.
func (s *Store) checkRedis(ctx context.Context) error {
	info := s.redis.InfoMap(ctx)
	if info.Item("Persistence", "aof_enabled") == "0" {
		s.log.Warn("this Redis has no append-only file, so a crash of it loses messages: set appendonly yes")
	}
	if policy := info.Item("Memory", "maxmemory_policy"); policy != "" && policy != "noeviction" {
		return fmt.Errorf("this Redis has maxmemory-policy %s, which can drop messages: set it to noeviction", policy)
	}
	return nil
}

// Close ends every watcher and waits for the store's goroutines.
func (s *Store) Close() error {
	s.cancel()
	s.background.Wait()
	return s.redis.Close()
}

// Ping reports whether the store can be reached.
func (s *Store) Ping(ctx context.Context) error { return s.redis.Ping(ctx).Err() }

// Rules returns the rules that the store applies.
func (s *Store) Rules() *turn.Rules { return s.rules }

// Now is the time by Redis's clock, the one clock that all processes share.
func (s *Store) Now() time.Time { return time.Now().Add(time.Duration(s.skew.Load())).UTC() }

const nonceLength = 10

// Nonce returns a short random string, for ids and tokens that must not repeat.
func Nonce() string { return strings.ToLower(rand.Text()[:nonceLength]) }

// ConversationID returns the id of a new conversation. The same idempotency key gives the same id.
func ConversationID(key string) string {
	if key == "" {
		key = rand.Text()
	}
	return "c" + digest(key)[:20]
}
