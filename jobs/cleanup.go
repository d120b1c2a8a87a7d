package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/hibiken/asynq"

	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/workspace"
)

const (
	// cleanUpCheck is how long a clean-up whose task was lost or failed can be late.
	cleanUpCheck = time.Minute
	// cleanUpPatience is the age from which a clean-up that fails is given up.
	cleanUpPatience = 24 * time.Hour
)

func (w *Worker) handleCleanUp(ctx context.Context, payload []byte) error {
	var owed turn.CleanUp
	if err := json.Unmarshal(payload, &owed); err != nil {
		return fmt.Errorf("%w: %w", asynq.SkipRetry, err)
	}
	w.cleanUp(ctx, owed)
	return nil
}

// keepCleaningUp does what the pool still owes: the process died after the commit, the embedded store,
// which keeps no tasks, was restarted, or the last try failed.
func (w *Worker) keepCleaningUp() {
	check := func() {
		all, _ := w.Store.CleanUps().All(w.ctx) // the heartbeat reports an outage
		for _, owed := range all {
			if owed.Pool == w.Config.Pool {
				w.cleanUp(w.ctx, owed)
			}
		}
	}
	check()
	w.every(cleanUpCheck, check)
}

// cleanUp removes what the relay made for a deleted conversation, unless there is work in it.
func (w *Worker) cleanUp(ctx context.Context, owed turn.CleanUp) {
	log := w.Log.With("conversation", owed.Conversation)
	w.sessions.AwaitEnd(ctx, owed.Conversation, owed.Home)
	var kept string
	err := proc.End(ctx, owed.Process)
	if err == nil {
		kept, err = w.workspaces.Remove(ctx, owed.Home, workspace.Source{Repo: owed.Repo, Ref: owed.Ref})
	}
	switch {
	case ctx.Err() != nil:
		return
	case err != nil:
		if log.Warn("cannot remove a deleted conversation's workspace", "error", err); w.Store.Now().Sub(owed.At) < cleanUpPatience {
			return
		}
	case kept != "":
		log.Info(kept)
	}
	_ = w.Store.CleanUps().Delete(ctx, owed.Home) // if this fails, the next check finds nothing left to do
}
