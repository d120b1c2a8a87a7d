package turn_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

var changed = []turn.FileChange{{Path: "a.go", Change: "added"}}

// gitWorld returns a conversation whose message 1 is running in a git workspace, with one behind it.
func gitWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, "demo")
	w.snapshot = "tree"
	w.queue("first", "second")
	w.claim()
	return w
}

func (w *world) finalize(files []turn.FileChange) *turn.Outcome {
	w.Helper()
	return w.do(turn.Finalize{SeatID: w.seat(), Token: w.state().Fence(), Files: files})
}

// takeOver has a worker take the task of finalizing.
func (w *world) takeOver() {
	w.Helper()
	require.NotNil(w, w.state().Dispatch, "nothing is dispatched")
	w.do(w.claimOf(w.state().Dispatch))
}

func TestATurnGoesThroughItsPhasesAndIsFinalOnlyAfterTheLast(t *testing.T) {
	w := newWorld(t, "demo")
	w.relay.Recipients = []string{"phone"}
	w.queue("first", "second")
	w.do(w.claimOf(w.state().Dispatch))
	require.Equal(t, turn.PhasePrepare, w.view().Phase)
	w.do(turn.Prepared{Attempt: w.attempt(), Snapshot: "tree"})
	require.Equal(t, turn.PhaseRun, w.view().Phase)

	require.Empty(t, w.do(turn.Finish{Attempt: w.attempt(), Reply: "done"}).Notifications)
	require.Equal(t, turn.PhaseFinalize, w.view().Phase)
	require.Equal(t, "done", w.get(1).Reply)
	require.Equal(t, turn.SendQueue, w.view().SendMode)
	require.Nil(t, w.state().Dispatch)
	w.refuses(turn.Note{Attempt: w.attempt()}, turn.Conflict, "replaced")
	w.are(turn.Running, turn.Queued)

	require.Len(t, w.finalize(changed).Notifications, 1)
	w.are(turn.Done, turn.Queued)
	require.Equal(t, changed, w.get(1).ChangedFiles)
	require.Equal(t, 2, w.state().Dispatch.Seq)
}

func TestEveryEndingThatAWorkerReportsIsFinalized(t *testing.T) {
	for want, end := range map[turn.MessageState]func(w *world){
		turn.Stopped: func(w *world) { w.do(turn.Stop{MessageID: w.id(1)}); w.succeed() },
		turn.Failed:  func(w *world) { w.fault(turn.CodeSilent, "Silent.") },
		turn.Queued: func(w *world) {
			w.finish(turn.Finish{Cause: turn.CauseWorkerDied, Aftermath: turn.Aftermath{AgentGone: true, AgentDied: true}})
		},
	} {
		w := gitWorld(t)
		end(w)
		w.finalize(changed)
		w.are(want, turn.Queued)
		require.Equal(t, changed, w.get(1).ChangedFiles)
	}
}

func TestAWorkerThatDiesInFinalizeCostsNoSecondRun(t *testing.T) {
	w := gitWorld(t)
	w.succeed()
	w.leave("w1")
	w.are(turn.Running, turn.Queued)
	w.join("w2", "home", "demo")
	w.takeOver()
	w.finalize(changed)

	w.are(turn.Done, turn.Queued)
	require.Equal(t, []any{"done", 1, changed}, []any{w.get(1).Reply, w.get(1).Attempt, w.get(1).ChangedFiles})
	require.Empty(t, w.seat(), "the worker that took over has no agent")
}

func TestATurnThatEndsOutOfItsWorkersReachIsFinalAtOnceAndListedBeforeTheNext(t *testing.T) {
	for name, end := range map[string]func(w *world){
		"killed": func(w *world) { w.do(turn.Kill{}) },
		"cancelled after its worker died": func(w *world) {
			w.leave("w1")
			require.Zero(w, w.state().Finalizing(), "the retry would list them")
			w.do(turn.Cancel{MessageID: w.id(1)})
		},
		"its last worker died":          func(w *world) { w.do(turn.Update{MaxAttempts: new(1)}); w.leave("w1") },
		"stopped with no worker left":   func(w *world) { w.succeed(); w.leave("w1"); w.do(turn.Stop{MessageID: w.id(1)}) },
		"no worker came to finalize it": func(w *world) { w.succeed(); w.unreported = true; w.leave("w1"); w.wait(10 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			w := gitWorld(t)
			w.spend(1, turn.Usage{CostUSD: new(0.5)})
			end(w)
			require.True(t, w.get(1).Final())
			require.False(t, w.view().Busy)
			require.Equal(t, turn.Usage{CostUSD: new(0.5)}, w.get(1).Usage)

			w.do(turn.Update{Paused: new(true)}) // which holds back turns, and not this
			w.join("w2", "home", "demo")
			w.takeOver()
			w.finalize(changed)
			require.Equal(t, changed, w.get(1).ChangedFiles)
			w.do(turn.Update{Paused: new(false)})
			require.Equal(t, "second", w.claim().Text)
		})
	}
}

func TestKillDoesNotFailATurnThatItsAgentHasFinished(t *testing.T) {
	w := gitWorld(t)
	w.succeed()
	w.do(turn.Kill{})
	w.are(turn.Done, turn.Queued)
	require.Equal(t, "done", w.get(1).Reply)
}

func TestAListThatCannotBeMadeIsSaidSoAndHoldsUpNothing(t *testing.T) {
	for want, fail := range map[string]func(w *world){
		"could not be listed: git failed.": func(w *world) {
			w.succeed()
			w.do(turn.Finalize{SeatID: w.seat(), Token: w.state().Fence(), Problem: "git failed."})
		},
		"could not be listed: the worker did not answer.": func(w *world) {
			w.do(turn.Kill{})
			w.takeOver()
			w.wait(10 * time.Minute)
		},
		"could not be listed: the worker kept dying.": func(w *world) {
			for w.succeed(); !w.get(1).Final(); w.takeOver() {
				w.leave("w1")
				w.join("w1", "home", "demo")
			}
		},
		"1500 files changed, of which the first 1000 are listed.": func(w *world) {
			w.succeed()
			w.finalize(slices.Repeat(changed, 1500))
			require.Len(w, w.get(1).ChangedFiles, 1000)
		},
	} {
		w := gitWorld(t)
		fail(w)
		require.Equal(t, 1, w.get(1).ActivityCount)
		require.Contains(t, w.activity(0).Summary, want)
		require.Equal(t, "second", w.claim().Text)
	}
}

func TestOnlyAnAgentThatSawThePromptIsToldOfTheCutOff(t *testing.T) {
	w := newWorld(t, "demo")
	w.send("first")
	w.do(w.claimOf(w.state().Dispatch))
	preamble := func() string {
		w.finish(turn.Finish{Cause: turn.CauseWorkerDied})
		text, _ := turn.Briefing{KnowsHistory: true, Mode: turn.ModeAgent}.Preamble(w.state(), w.claim(), "")
		return text
	}
	require.Empty(t, preamble())
	require.Contains(t, preamble(), "may have been partly done")
}

func TestAContinuationBetweenAttemptsCostsNoneOfTheMessagesFiles(t *testing.T) {
	w := gitWorld(t)
	w.fault(turn.CodeAgentError, "Overloaded.")
	w.finalize([]turn.FileChange{{Path: "a", Change: "added"}, {Path: "b", Change: "added"}, {Path: "c", Change: "deleted"}})
	w.do(turn.Continue{SeatID: w.seat(), Token: "own"})
	w.do(turn.Prepared{Attempt: w.attempt(), Snapshot: "later"})
	w.succeed()
	w.finalize(nil)
	w.claim()
	w.succeed()
	w.finalize([]turn.FileChange{{Path: "a", Change: "modified"}, {Path: "b", Change: "deleted"}, {Path: "c", Change: "added"}})
	require.Equal(t, []turn.FileChange{{Path: "a", Change: "added"}, {Path: "c", Change: "modified"}}, w.get(1).ChangedFiles)
}

func TestAStopInFinalizeStopsTheTurnButNotTheSteersThatItAnswered(t *testing.T) {
	w := gitWorld(t)
	w.fold("also this")
	w.succeed()
	w.do(turn.Stop{MessageID: w.id(1)})
	w.finalize(changed)
	w.are(turn.Stopped, turn.Queued, turn.Steered)
	require.Equal(t, "done", w.get(1).Reply)
}
