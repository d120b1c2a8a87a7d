// Package jobs is everything that runs on Asynq: dispatch, the turn handler, the worker's heartbeat
// and the janitor. The truth is always the stored conversation; a task only says where to look.
package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/session"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// Task types. A retry's type is prefixRetry and its cause, as in "turn:retry:stuck".
const (
	prefixTurn  = "turn:"
	typeStart   = prefixTurn + "start"
	prefixRetry = prefixTurn + "retry:"
	typeWarm    = "agent:warm"
	typeCleanUp = "workspace:clean-up"
	typeJanitor = "janitor:pass"
)

// Queues.
const (
	prefixWorkerQueue = "worker:"
	prefixPoolQueue   = "pool:"
	queueJanitor      = "janitor"
)

// noTimeout stands in for none: Asynq cancels a task that has no timeout after 30 minutes.
const noTimeout = 10 * 365 * 24 * time.Hour

type turnPayload struct {
	session.Task
	// At is set on a task that is not due at once.
	At time.Time `json:"at,omitzero"`
}

func queueOf(dispatch *turn.Dispatch) string {
	if dispatch.Worker != "" {
		return prefixWorkerQueue + dispatch.Worker
	}
	return prefixPoolQueue + dispatch.Pool
}

func typeOf(dispatch *turn.Dispatch) string {
	if dispatch.Cause == "" {
		return typeStart
	}
	return prefixRetry + string(dispatch.Cause)
}

func taskID(conversation string, dispatch *turn.Dispatch) string {
	return conversation + ":" + dispatch.ID
}

// A Dispatcher turns what commits ask for into tasks.
type Dispatcher struct {
	redis     *redis.Client
	client    *asynq.Client
	inspector *asynq.Inspector
	log       *slog.Logger
}

// NewDispatcher returns a dispatcher, which the caller closes.
func NewDispatcher(backend store.Backend, log *slog.Logger) *Dispatcher {
	client := backend.Connect()
	shareRoundTrips(client)
	client.AddHook(store.TimeoutHook{})
	return &Dispatcher{redis: client, client: asynq.NewClientFromRedisClient(client), inspector: asynq.NewInspectorFromRedisClient(client), log: log}
}

// Close releases the dispatcher's connections.
func (d *Dispatcher) Close() error { return d.redis.Close() }

// Committed enqueues what an outcome owes. The commit has recorded the debt, so the janitor, the
// notifier or a worker mends a failure here.
func (d *Dispatcher) Committed(ctx context.Context, outcome *turn.Outcome, now time.Time) {
	state := outcome.State
	var err error
	if next := outcome.Dispatched; next != nil {
		payload := turnPayload{Task: session.Task{Conversation: state.ID, Message: next.Seq, Dispatch: next.ID}}
		// Asynq's own retries are only for a task whose worker died: it comes again and does nothing.
		options := []asynq.Option{asynq.Queue(queueOf(next)), asynq.TaskID(taskID(state.ID, next)), asynq.Timeout(noTimeout), asynq.MaxRetry(3)}
		if next.At.After(now) {
			payload.At, options = next.At, append(options, asynq.ProcessIn(next.At.Sub(now)))
		}
		err = d.enqueue(ctx, typeOf(next), payload, options...)
	}
	if old := outcome.Revoked; old != nil {
		_ = d.inspector.DeleteTask(queueOf(old), taskID(state.ID, old)) // only tidies the monitor: the task would do nothing
	}
	if outcome.Warm {
		err = d.enqueue(ctx, typeWarm, session.Task{Conversation: state.ID}, asynq.Queue(prefixPoolQueue+state.Pool), asynq.MaxRetry(3))
	}
	if cleanUp := outcome.CleanUp; cleanUp != nil {
		err = d.enqueue(ctx, typeCleanUp, cleanUp, asynq.Queue(prefixPoolQueue+cleanUp.Pool), asynq.MaxRetry(0))
	}
	for _, notification := range outcome.Notifications {
		if err == nil {
			err = d.notify(ctx, notification)
		}
	}
	if err != nil {
		d.log.Warn("cannot enqueue a task", "conversation", state.ID, "error", err)
	}
}

func (d *Dispatcher) enqueue(ctx context.Context, taskType string, payload any, options ...asynq.Option) error {
	encoded, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	if _, err = d.client.EnqueueContext(ctx, asynq.NewTask(taskType, encoded), options...); errors.Is(err, asynq.ErrTaskIDConflict) {
		return nil // the command was sent twice
	}
	return err
}

// isLost reports whether a dispatch's task will not start its turn in good time. One that is active
// counts too: its handler would have claimed it by now.
func (d *Dispatcher) isLost(conversation string, dispatch *turn.Dispatch, overdue bool) (bool, error) {
	task, err := d.inspector.GetTaskInfo(queueOf(dispatch), taskID(conversation, dispatch))
	switch {
	case errors.Is(err, asynq.ErrTaskNotFound), errors.Is(err, asynq.ErrQueueNotFound):
		return true, nil
	case err != nil:
		return false, err
	}
	return task.State != asynq.TaskStatePending && (task.State != asynq.TaskStateScheduled || overdue), nil
}
