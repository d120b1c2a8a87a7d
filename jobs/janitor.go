package jobs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/turn"
)

// A Janitor enforces the timeouts and mends what crashes leave behind. Every process runs one, on an
// Asynq server of its own, so that busy workers cannot starve it.
type Janitor struct {
	Services
	server    *server
	scheduler *asynq.Scheduler
	redis     *redis.Client // the scheduler's
	cancel    context.CancelFunc
}

// StartJanitor makes a first pass and schedules the rest. The caller must Close it.
func StartJanitor(ctx context.Context, services Services) (*Janitor, error) {
	j := &Janitor{Services: services}
	// The last process may have died between a commit and its task, and the embedded store has no
	// tasks at all, so the first pass looks at everything.
	if err := j.pass(ctx, true); err != nil {
		return nil, fmt.Errorf("cannot start the janitor: %w", err)
	}
	interval := services.Config.JanitorInterval
	j.redis = services.Backend.Connect()
	j.redis.AddHook(expiringHistory{})
	j.scheduler = asynq.NewSchedulerFromRedisClient(j.redis, &asynq.SchedulerOpts{Logger: asynqLogger{services.Log}, LogLevel: asynq.FatalLevel})
	task := asynq.NewTask(typeJanitor, []byte("{}"), asynq.Queue(queueJanitor), asynq.Unique(interval), asynq.MaxRetry(0))
	if _, err := j.scheduler.Register("@every "+interval.String(), task); err != nil {
		return nil, err
	}

	ctx, j.cancel = context.WithCancel(context.WithoutCancel(ctx))
	handler := func(context.Context, *asynq.Task) error {
		if err := j.pass(ctx, false); err != nil && ctx.Err() == nil {
			j.Log.Warn("the janitor could not finish its pass", "error", err)
		}
		return nil // the next pass is the retry
	}
	var err error
	j.server, err = startServer(services.Backend, services.Log, serverOptions{
		queues: []string{queueJanitor}, concurrency: 1, scheduleCheck: time.Hour, handler: asynq.HandlerFunc(handler),
	})
	if err != nil {
		j.cancel()
		return nil, err
	}
	return j, j.scheduler.Start()
}

// Close stops the janitor.
func (j *Janitor) Close() {
	j.cancel()
	j.scheduler.Shutdown()
	_ = j.redis.Close() // nothing is left to write
	j.server.stopTaking()
	j.server.close()
}

func (j *Janitor) pass(ctx context.Context, everything bool) error {
	interval := j.Config.JanitorInterval
	at, err := j.Store.BeginPass(ctx, interval+max(interval/2, 2*time.Second))
	if err != nil {
		return err
	}
	if err := errors.Join(j.removeDeadWorkers(ctx, at), j.Store.Sweep(ctx)); err != nil {
		return err
	}
	var due []string
	if everything {
		due, err = j.Store.Active(ctx)
	} else {
		due, err = j.Store.Due(ctx, at)
	}
	if err == nil {
		err = j.Store.Each(ctx, due, func(ctx context.Context, id string) error { return j.tick(ctx, id, at) })
	}
	if err != nil || everything {
		return err
	}
	return errors.Join(j.removeOrphanedQueues(ctx), j.deleteUnused(ctx, at))
}

func (j *Janitor) removeDeadWorkers(ctx context.Context, at time.Time) error {
	relay, err := j.Store.Relay(ctx)
	if err != nil {
		return err
	}
	beats, err := j.Store.Heartbeats(ctx, relay.Workers)
	if err != nil {
		return err
	}
	for _, worker := range relay.Workers {
		// A heartbeat that expired during a gap says nothing, so the wait starts over after one.
		heard := beats[worker.ID].At
		if n := len(relay.Gaps); n > 0 && relay.Gaps[n-1].To.After(heard) {
			heard = relay.Gaps[n-1].To
		}
		if at.Sub(heard) < j.Config.OfflineTimeout && !proc.Gone(worker.Process) {
			continue
		}
		j.Log.Warn("a worker is offline; moving its work", "offline", worker.ID)
		if err := j.Store.Deregister(ctx, worker.ID); err != nil {
			return err
		}
	}
	return nil
}

// tick gathers what the rules cannot know of a conversation, and has them judge it.
func (j *Janitor) tick(ctx context.Context, id string, at time.Time) error {
	state, err := j.Store.State(ctx, id)
	if err != nil {
		return err
	}
	tick := turn.Tick{At: at, Token: state.Fence()}
	if tick.Token != "" {
		if tick.ReportedAt, err = j.Store.ReportedAt(ctx, tick.Token); err != nil {
			return err
		}
	}
	if dispatch := state.Dispatch; dispatch != nil {
		lost, err := j.Dispatcher.isLost(id, dispatch, at.Sub(dispatch.At) >= j.Config.JanitorInterval)
		if err != nil {
			return err
		}
		if lost {
			tick.Lost = dispatch.ID
		}
	}
	outcome, err := j.Store.Apply(ctx, id, tick)
	if err == nil && tick.Token != "" && outcome.State.Halted == tick.Token {
		j.Log.Info("the janitor ended an attempt", "conversation", id, "message", state.Turn.MessageID, "attempt", state.Turn.Number)
	}
	return err
}

func (j *Janitor) removeOrphanedQueues(ctx context.Context) error {
	queues, err := j.Dispatcher.inspector.Queues() // before the workers: a queue is listed after its worker is
	if err != nil {
		return err
	}
	relay, err := j.Store.Relay(ctx)
	for _, queue := range queues {
		if id, ok := strings.CutPrefix(queue, prefixWorkerQueue); ok && err == nil {
			if _, alive := relay.Worker(id); !alive {
				err = j.Dispatcher.removeQueue(ctx, queue)
			}
		}
	}
	return err
}

func (j *Janitor) deleteUnused(ctx context.Context, at time.Time) error {
	if j.Config.Retention == 0 {
		return nil
	}
	since := at.Add(-j.Config.Retention)
	ids, err := j.Store.UnusedSince(ctx, since)
	if err != nil {
		return err
	}
	return j.Store.Each(ctx, ids, func(ctx context.Context, id string) error {
		_, err := j.Store.Apply(ctx, id, turn.Delete{IdleSince: since})
		return err
	})
}
