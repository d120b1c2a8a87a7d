package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/store"
)

// A server is an Asynq server that waits for tasks instead of polling.
type server struct {
	asynq *asynq.Server
	redis *redis.Client
	gate  *gate
}

type serverOptions struct {
	// queues are served in random order, so that none starves another.
	queues []string
	// slots may be nil.
	slots       slots
	concurrency int
	// scheduleCheck is how often scheduled tasks are looked at.
	scheduleCheck time.Duration
	handler       asynq.Handler
	// retryDelay may be nil.
	retryDelay asynq.RetryDelayFunc
}

func startServer(backend store.Backend, log *slog.Logger, options serverOptions) (*server, error) {
	s := &server{redis: backend.Connect()}
	s.gate = newGate(s.redis, backend.Connect(), len(options.queues), options.slots)
	s.redis.AddHook(s.gate)
	shareRoundTrips(s.redis)
	weights := map[string]int{}
	for _, queue := range options.queues {
		weights[queue] = 1
	}
	s.asynq = asynq.NewServerFromRedisClient(s.redis, asynq.Config{
		Queues:                   weights,
		Concurrency:              options.concurrency,
		TaskCheckInterval:        time.Nanosecond, // the gate does the waiting; 0 would mean a second
		DelayedTaskCheckInterval: options.scheduleCheck,
		RetryDelayFunc:           options.retryDelay,
		JanitorInterval:          time.Hour, // Asynq's own, for results that we never keep
		ShutdownTimeout:          time.Second,
		Logger:                   asynqLogger{log},
		LogLevel:                 asynq.WarnLevel,
	})
	if err := s.asynq.Start(options.handler); err != nil {
		s.stopTaking()
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *server) stopTaking() { s.gate.shut(s.asynq) }

// close follows stopTaking.
func (s *server) close() {
	s.asynq.Shutdown()
	_ = s.redis.Close() // nothing is left to write
}

// asynqLogger passes Asynq's messages on. They are about an outage that the relay reports and
// mends itself, several a second, so they are for debugging.
type asynqLogger struct{ log *slog.Logger }

func (l asynqLogger) print(level slog.Level, args []any) {
	l.log.Log(context.Background(), level, fmt.Sprint(args...), "from", "asynq")
}

func (l asynqLogger) Debug(args ...any) { l.print(slog.LevelDebug, args) }
func (l asynqLogger) Info(args ...any)  { l.print(slog.LevelDebug, args) }
func (l asynqLogger) Warn(args ...any)  { l.print(slog.LevelDebug, args) }
func (l asynqLogger) Error(args ...any) { l.print(slog.LevelDebug, args) }
func (l asynqLogger) Fatal(args ...any) { l.print(slog.LevelError, args) }
