package turn_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

// crossedWorld returns a conversation whose message 1 has given way to a continuation, message 3.
func crossedWorld(t *testing.T) *world {
	t.Helper()
	w := busyWorld(t, "demo")
	w.queue("second")
	w.do(turn.Continue{SeatID: w.seat(), Token: "own", Crossed: w.attempt().Token})
	w.are(turn.Queued, turn.Queued, turn.Running)
	require.Equal(t, "turn", w.get(1).WaitsFor)
	w.counts(2, 1, 0)
	return w
}

func TestAPromptThatCrossedAContinuationRunsNextAtNoCost(t *testing.T) {
	for name, end := range map[string]func(w *world){
		"given back": func(w *world) {
			w.do(turn.Withdraw{Attempt: w.attempt(), Steer: 1})
			w.succeed()
			w.claim()
		},
		"begun": func(w *world) { w.finish(turn.Finish{Aftermath: turn.Aftermath{Begun: []int{1}, NextToken: "next"}}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := crossedWorld(t)
			w.send("late")
			require.Empty(t, w.offered()[1:], "nothing overtakes it")
			end(w)
			w.are(turn.Running, turn.Queued, turn.Done, turn.Queued)
			require.Equal(t, []any{1, 1, 0}, []any{w.get(1).Attempts, w.get(1).Attempt, len(w.get(1).Earlier)})
		})
	}
}

func TestAPromptBehindAContinuationSurvivesTheWorkersDeath(t *testing.T) {
	w := crossedWorld(t)
	w.leave("w1")
	w.join("w2", "home", "demo")
	w.are(turn.Queued, turn.Queued, turn.Cancelled)
	require.Len(t, w.get(1).Earlier, 1, "the agent may have begun it")
	require.Equal(t, []string{"first", "second"}, w.drain())
}

func TestTheSteersOfAPromptThatGaveWayStayWithIt(t *testing.T) {
	w := busyWorld(t, "demo")
	w.send("steer")
	w.offered()
	w.do(turn.Continue{SeatID: w.seat(), Token: "own", Crossed: w.attempt().Token})
	w.finish(turn.Finish{Aftermath: turn.Aftermath{Begun: []int{1}, NextToken: "next"}})
	w.do(turn.Fold{Attempt: w.attempt(), Steer: 2})
	require.Equal(t, w.get(1).ID, w.get(2).SteeredInto)
}

func TestATurnForCardsNotifiesOfItsCardsAloneAndCountsAsNoTurn(t *testing.T) {
	w := busyWorld(t, "demo")
	w.fault(turn.CodeCutShort, "Out of tokens.")
	w.relay.Recipients = []string{"phone"}
	w.do(turn.Continue{SeatID: w.seat(), Token: "cards", ForCards: true})
	opened := w.do(turn.OpenCard{Attempt: w.attempt(), ID: turn.CardID(w.attempt(), "a"), Request: call(turn.EffectOther, "make")})
	require.Len(t, opened.Notifications, 1)
	w.do(turn.AnswerCard{ID: opened.Card.ID, Allow: new(true)})
	require.Equal(t, turn.SendQueue, w.view().SendMode, "the agent has no turn to steer")

	require.Empty(t, w.do(turn.Finish{Attempt: w.attempt()}).Notifications)
	require.Equal(t, []any{1, turn.Failed}, []any{w.view().Totals.Turns, w.view().LastTurn})
}

func TestASubagentsStepsAndUsageStayWithTheTurnThatStartedIt(t *testing.T) {
	w := busyWorld(t, "claude")
	parent := w.do(turn.OpenTool{Attempt: w.attempt(), Offset: 4, Call: turn.Call{ID: "agent"}}).Step
	subagent := turn.Subagent{SeatID: w.seat(), Parent: *parent}
	w.do(turn.StartTask{SeatID: w.seat(), ID: "task"})
	w.succeed()
	w.send("second")
	w.claim()

	w.do(turn.SubagentNote{Subagent: subagent, Remark: turn.Remark{Text: "Hm.\nTests first.", Thinking: true}})
	w.do(turn.OpenSubagentTool{Subagent: subagent, Call: turn.Call{ID: "test", Name: "Bash"}})
	w.do(turn.CloseSubagentTool{SeatID: w.seat(), Result: turn.Result{ID: "test", Output: "ok"}})
	w.do(turn.OpenSubagentTool{Subagent: subagent, Call: turn.Call{ID: "serve", Name: "Bash"}})
	w.spend(1, turn.Usage{InputTokens: new(int64(9))})
	w.succeed()

	require.Equal(t, []int{4, 0}, []int{w.get(1).ActivityCount, w.get(2).ActivityCount})
	require.Equal(t, []turn.Usage{{InputTokens: new(int64(9))}, {}}, []turn.Usage{w.get(1).Usage, w.get(2).Usage})
	require.Equal(t, []string{"thinking", "Hm.", "Hm.\nTests first."}, []string{w.activity(1).Kind, w.activity(1).Summary, w.activity(1).Output})
	require.Equal(t, []any{0, 4, "done", "ok"}, []any{*w.activity(2).Parent, w.activity(2).Offset, w.activity(2).Status, w.activity(2).Output})
	require.Equal(t, "running", w.activity(3).Status)
	w.do(turn.EndTask{SeatID: w.seat(), ID: "task", Status: turn.TaskStopped})
	require.Equal(t, "interrupted", w.activity(3).Status)
}

func TestAStopThatRacesGivingWayStillEndsItsMessage(t *testing.T) {
	w := crossedWorld(t)
	w.do(turn.Stop{MessageID: w.id(1)})
	w.do(turn.Withdraw{Attempt: w.attempt(), Steer: 1})
	w.are(turn.Cancelled, turn.Queued, turn.Running)
}

func TestAnImportLeavesASeatAndItsOpenStepsBehind(t *testing.T) {
	w := busyWorld(t, "demo")
	state := w.state()
	state.Seat.Tools = map[string]turn.Step{"t": {MessageID: w.get(1).ID}}
	_, err := turn.Arrive(state, w.now, w.rules)
	require.NoError(t, err)
	require.Zero(t, state.Seat)
}
