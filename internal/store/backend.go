package store

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"
)

// A Backend is a Redis, real or embedded.
type Backend struct {
	// Connect returns a new client, which the caller closes.
	Connect func() *redis.Client
	// Journal is set if Redis itself forgets everything when the process ends.
	Journal Journal
}

// A Journal keeps the durable hashes on disk.
type Journal interface {
	// Save returns once all the writes are on disk. After an error, none is.
	Save(writes []Write) error
}

// A Write sets a field of a hash. A nil Value deletes the field, and an empty Field the hash.
type Write struct {
	Key, Field string
	Value      []byte
}

// SizeOf returns about how many bytes some writes have.
func SizeOf(writes []Write) (size int) {
	for _, w := range writes {
		size += len(w.Key) + len(w.Field) + len(w.Value)
	}
	return size
}

// PoolSize is how many connections a client may hold. Commits need them, so a store sends no
// blocking command: it waits on subscriptions, which have connections of their own.
const PoolSize = 64

// Redis returns the backend for a redis:// or rediss:// URL. One with a master_name names Sentinels.
func Redis(rawURL string) (Backend, error) {
	// The parsers' errors can quote the URL, and with it the password.
	errURL := errors.New("takes a URL such as redis://:password@host:6379/0, rediss://… or redis://sentinel:26379?master_name=oar")
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return Backend{}, errURL
	}
	if parsed.Query().Has("master_name") {
		options, err := redis.ParseFailoverURL(rawURL)
		if err != nil {
			return Backend{}, errURL
		}
		options.ContextTimeoutEnabled, options.Protocol, options.PoolSize = true, 2, cmp.Or(options.PoolSize, PoolSize)
		return Backend{Connect: func() *redis.Client { return redis.NewFailoverClient(new(*options)) }}, nil
	}
	options, err := redis.ParseURL(rawURL)
	if err != nil {
		return Backend{}, errURL
	}
	options.ContextTimeoutEnabled, options.Protocol, options.PoolSize = true, 2, cmp.Or(options.PoolSize, PoolSize)
	return Backend{Connect: func() *redis.Client { return redis.NewClient(new(*options)) }}, nil
}

// Timeout bounds each call to Redis, its retries included, so that an outage is an error and not a hang.
const Timeout = 3 * time.Second

type noTimeoutKey struct{}

// withoutTimeout marks a call that has to go through however long it takes, as it is already on disk.
func withoutTimeout(ctx context.Context) context.Context {
	return context.WithValue(context.WithoutCancel(ctx), noTimeoutKey{}, true)
}

func bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Value(noTimeoutKey{}) != nil {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, Timeout)
}

// TimeoutHook applies Timeout to a client.
type TimeoutHook struct{}

// DialHook implements redis.Hook.
func (TimeoutHook) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessHook implements redis.Hook.
func (TimeoutHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		ctx, cancel := bounded(ctx)
		defer cancel()
		return next(ctx, cmd)
	}
}

// ProcessPipelineHook implements redis.Hook.
func (TimeoutHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		ctx, cancel := bounded(ctx)
		defer cancel()
		return next(ctx, cmds)
	}
}

// exec runs a pipeline in which a missing key is no error.
func exec(ctx context.Context, pipe redis.Pipeliner) error {
	cmds, err := pipe.Exec(ctx)
	if !errors.Is(err, redis.Nil) {
		return err
	}
	for _, cmd := range cmds {
		if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	return nil
}

// write changes durable hashes other than a conversation's.
func (s *Store) write(ctx context.Context, writes ...Write) error {
	return s.writeWith(ctx, writes)
}

// writeWith also runs commands on keys that are not durable, in the same transaction.
func (s *Store) writeWith(ctx context.Context, writes []Write, commands ...command) error {
	if s.journal != nil && len(writes) > 0 {
		unlock, err := s.locks.lock(ctx, writes[0].Key) // disk and memory must see the same order
		if err != nil {
			return err
		}
		defer unlock()
		if err := s.journal.Save(writes); err != nil {
			return err
		}
		ctx = withoutTimeout(ctx)
	}
	pipe := s.redis.TxPipeline()
	for _, command := range append(commandsOf(writes), commands...) {
		pipe.Do(ctx, command...)
	}
	return exec(ctx, pipe)
}
