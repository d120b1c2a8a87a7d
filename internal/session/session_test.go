package session_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/demo"
	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/session"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/store/embedded"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/workspace"
)

const id = "c1"

var changed = []turn.FileChange{{Path: "a.go", Change: "added"}}

// slowGit has real folders, and a git that takes as long as the test says.
type slowGit struct {
	*workspace.Manager
	snapshot, changes time.Duration
}

func (g slowGit) Snapshot(ctx context.Context, _ string) (string, error) {
	return "tree", sleep(ctx, g.snapshot)
}

func (g slowGit) Changes(ctx context.Context, _, _ string) ([]turn.FileChange, error) {
	return changed, sleep(ctx, g.changes)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// A rig is one conversation with the demo agent, on a virtual clock. It hands tasks straight to the
// worker's sessions, so no queue and no janitor is there to mend what a session leaves undone.
type rig struct {
	*store.Store
	t   *testing.T
	git slowGit

	mu      sync.Mutex
	worker  *session.Manager
	pending *session.Task
}

func withGit(t *testing.T, git slowGit, test func(t *testing.T, r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // for the libraries' last sleepers
		backend, err := embedded.Open(filepath.Join(t.TempDir(), "oar.db"))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, backend.Close()) })
		settings, err := config.Load(nil)
		require.NoError(t, err)
		git.Manager = workspace.New(t.TempDir(), nil)
		r := &rig{t: t, git: git}
		r.Store, err = store.Open(t.Context(), store.Options{
			Backend: backend.Backend(), Rules: settings.Rules(providers.Traits()), Committed: r.committed, Log: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		t.Cleanup(func() {
			r.stopWorker(0)
			require.NoError(t, r.Close())
		})
		r.startWorker("w1")
		r.apply(turn.Create{Profile: turn.Profile{ID: id, Provider: "demo"}})
		test(t, r)
	})
}

func (r *rig) committed(_ context.Context, outcome *turn.Outcome, _ time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if next := outcome.Dispatched; next != nil {
		r.pending = &session.Task{Conversation: id, Message: next.Seq, Dispatch: next.ID}
	}
	if r.worker == nil {
		return
	}
	if len(outcome.Wake) > 0 {
		go r.worker.Wake(id)
	}
	if task := r.pending; task != nil {
		r.pending = nil
		go r.worker.Run(*task)
	}
}

func (r *rig) startWorker(name string) {
	r.mu.Lock()
	r.worker = session.NewManager(r.t.Context(), session.Options{
		Worker: name, Store: r.Store, Drivers: map[string]agent.Driver{"demo": demo.New(agent.Machine{})}, Workspaces: r.git,
		Observe: func(string, *turn.Fault) {}, Concurrency: 1, MaxAgents: 1, Log: slog.New(slog.DiscardHandler),
	})
	r.mu.Unlock()
	require.NoError(r.t, r.Register(r.t.Context(), turn.Worker{ID: name, Pool: "test", Ready: []string{"demo"}}))
}

func (r *rig) stopWorker(grace time.Duration) {
	r.mu.Lock()
	worker := r.worker
	r.worker = nil
	r.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	require.NoError(r.t, r.Register(context.Background(), turn.Worker{ID: worker.Worker, Pool: "test", Draining: true}))
	worker.Shutdown(ctx)
	require.NoError(r.t, r.Deregister(context.Background(), worker.Worker))
}

func (r *rig) apply(command turn.Command) *turn.Message {
	r.t.Helper()
	outcome, err := r.Apply(r.t.Context(), id, command)
	require.NoError(r.t, err)
	synctest.Wait()
	return outcome.Message
}

func (r *rig) send(text string) *turn.Message {
	r.t.Helper()
	return r.apply(turn.Send{Text: text, Delivery: turn.DeliverQueue})
}

// after lets time pass, and returns the message as it then is.
func (r *rig) after(d time.Duration, message *turn.Message) *turn.Message {
	r.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	found, _, err := r.Message(r.t.Context(), id, message.ID)
	require.NoError(r.t, err)
	return found
}

func (r *rig) phase() turn.Phase {
	r.t.Helper()
	state, err := r.State(r.t.Context(), id)
	require.NoError(r.t, err)
	return state.View(r.Rules()).Phase
}

func (r *rig) notices(message *turn.Message) (lines []string) {
	r.t.Helper()
	page, err := r.Activity(r.t.Context(), id, message.ID, "", 10)
	require.NoError(r.t, err)
	for _, entry := range page.Items {
		if entry.Kind == "notice" {
			lines = append(lines, entry.Summary)
		}
	}
	return lines
}

func TestATurnIsPreparedRunAndFinalizedBeforeTheNext(t *testing.T) {
	withGit(t, slowGit{snapshot: 10 * time.Second, changes: 10 * time.Second}, func(t *testing.T, r *rig) {
		first, second := r.send("/sleep 10s"), r.send("next")
		var phases []turn.Phase
		for range 3 {
			assert.Equal(t, turn.Queued, r.after(5*time.Second, second).State)
			phases = append(phases, r.phase())
			first = r.after(5*time.Second, first)
		}
		assert.Equal(t, turn.PhasePrepare.Values(), phases)
		assert.Equal(t, []any{turn.Done, changed}, []any{first.State, first.ChangedFiles})
		assert.Equal(t, "echo: next", r.after(20*time.Second, second).Reply)
	})
}

func TestStopEndsASlowSnapshotAtOnceAndTheAgentNeverSeesThePrompt(t *testing.T) {
	withGit(t, slowGit{snapshot: time.Hour}, func(t *testing.T, r *rig) {
		message := r.send("hello")
		r.apply(turn.Stop{MessageID: turn.MessageID(message.ID)})
		assert.Equal(t, turn.Stopped, r.after(0, message).State)
		assert.Empty(t, r.after(time.Minute, message).Reply)
	})
}

func TestAStoppedTurnWaitsOnlyBrieflyForItsList(t *testing.T) {
	for git, listed := range map[time.Duration]bool{time.Second: true, time.Hour: false} {
		withGit(t, slowGit{changes: git}, func(t *testing.T, r *rig) {
			message := r.send("/sleep 1h")
			r.apply(turn.Stop{MessageID: turn.MessageID(message.ID)})
			message = r.after(2*time.Second, message)
			assert.Equal(t, turn.Stopped, message.State)
			assert.Equal(t, listed, len(message.ChangedFiles) > 0)
			assert.Equal(t, listed, len(r.notices(message)) == 0)
		})
	}
}

func TestAGitThatHangsCostsTheListAndSaysSo(t *testing.T) {
	for want, git := range map[string]slowGit{
		"This turn's changed files will not be listed: git took more than 20s.": {snapshot: time.Hour},
		"The changed files could not be listed: git took more than 20s.":        {changes: time.Hour},
	} {
		withGit(t, git, func(t *testing.T, r *rig) {
			message := r.after(20*time.Second, r.send("hello"))
			assert.Equal(t, []any{turn.Done, "echo: hello"}, []any{message.State, message.Reply})
			assert.Equal(t, []string{want}, r.notices(message))
		})
	}
}

func TestAKilledTurnGetsItsList(t *testing.T) {
	withGit(t, slowGit{changes: time.Second}, func(t *testing.T, r *rig) {
		message, next := r.send("/sleep 1h"), r.send("next")
		r.apply(turn.Kill{})
		assert.Equal(t, turn.Failed, r.after(0, message).State)
		assert.Equal(t, turn.Queued, r.after(0, next).State)
		assert.Equal(t, changed, r.after(time.Second, message).ChangedFiles)
		assert.Equal(t, turn.Done, r.after(time.Second, next).State)
	})
}

func TestAShutdownFinalizesWithinItsGraceAndLeavesTheRestToTheNextWorker(t *testing.T) {
	for grace, want := range map[time.Duration]turn.MessageState{time.Minute: turn.Done, time.Second: turn.Running} {
		withGit(t, slowGit{changes: 10 * time.Second}, func(t *testing.T, r *rig) {
			message := r.send("hello")
			r.stopWorker(grace)
			assert.Equal(t, want, r.after(0, message).State)

			r.startWorker("w2")
			message = r.after(10*time.Second, message)
			assert.Equal(t, []any{turn.Done, "echo: hello", 1, changed}, []any{message.State, message.Reply, message.Attempt, message.ChangedFiles})
		})
	}
}

func TestAContinuationWaitsForTheListOfTheTurnBeforeIt(t *testing.T) {
	withGit(t, slowGit{changes: 10 * time.Second}, func(t *testing.T, r *rig) {
		r.send("/background 1s")
		next := r.after(time.Minute, r.send("next"))
		page, err := r.Messages(t.Context(), id, "", 10)
		require.NoError(t, err)
		require.Len(t, page.Items, 3)
		assert.Equal(t, "The background task of 1s has finished.", page.Items[2].Reply)
		assert.Equal(t, []any{turn.Done, "echo: next", 1}, []any{next.State, next.Reply, next.Attempts})
	})
}

func TestAnInterruptDuringFinalizeLeavesAFinishedTurnDone(t *testing.T) {
	withGit(t, slowGit{changes: time.Second}, func(t *testing.T, r *rig) {
		first := r.send("/sleep 10s")
		steer := r.apply(turn.Send{Text: "also this", Delivery: turn.DeliverAuto})
		for r.phase() != turn.PhaseFinalize {
			r.after(100*time.Millisecond, first)
		}
		require.Equal(t, turn.Steered, r.after(0, steer).State)
		r.apply(turn.Send{Text: "next", Delivery: turn.DeliverInterrupt})
		first, steer = r.after(time.Minute, first), r.after(0, steer)
		assert.Equal(t, turn.Done, first.State, first.Reply)
		assert.Equal(t, turn.Steered, steer.State, "%+v", steer.Failure)
	})
}
