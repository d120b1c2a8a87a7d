package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/hibiken/asynq"

	"github.com/oar-relay/oar/internal/turn"
)

// keepSharingLoad tells the rules when the worker is out of slots or out of places for agents. It
// looks at intervals, so that a worker that is full only for moments costs nothing.
func (w *Worker) keepSharingLoad() {
	var (
		announced bool
		waiting   map[string]bool
	)
	w.every(turn.Patience, func() {
		noSlot, noPlace := w.sessions.Capacity.Exhausted()
		if noPlace != announced && w.register(w.ctx, func(r *turn.Worker) { r.AtAgentLimit = noPlace }) == nil {
			announced = noPlace
		}
		if !noSlot {
			waiting = nil
			return
		}
		var err error
		if waiting, err = w.passOn(w.ctx, waiting); err != nil {
			w.Log.Debug("cannot pass on waiting turns", "error", err) // the heartbeat reports an outage
		}
	})
}

// passOn offers the worker's pool mates the tasks in its own queue that were there at the last look
// too. It returns those that it has seen for the first time.
func (w *Worker) passOn(ctx context.Context, seen map[string]bool) (fresh map[string]bool, err error) {
	relay, err := w.Store.Relay(ctx)
	if err != nil || len(relay.Pool(w.Config.Pool)) < 2 {
		return nil, err
	}
	tasks, err := w.Dispatcher.inspector.ListPendingTasks(prefixWorkerQueue+w.id, asynq.PageSize(maxTaken))
	fresh = map[string]bool{}
	for _, task := range tasks {
		var payload turnPayload
		if !seen[task.ID] {
			fresh[task.ID] = true
		} else if strings.HasPrefix(task.Type, prefixTurn) && json.Unmarshal(task.Payload, &payload) == nil {
			_, passErr := w.Store.Apply(ctx, payload.Conversation, turn.PassOn{Dispatch: payload.Dispatch})
			err = errors.Join(err, passErr)
		}
	}
	return fresh, err
}
