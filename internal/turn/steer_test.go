package turn_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func TestTheSendButtonSteersOnlyWhereTheProviderCan(t *testing.T) {
	for want, providers := range map[turn.SendMode][]string{
		turn.SendSteer: {"claude", "claude-api", "deepseek", "copilot", "openai", "demo"},
		turn.SendQueue: {"copilot-extension", "claude-cloud", "cursor", "grok", "acp"},
	} {
		for _, provider := range providers {
			require.Equal(t, turn.SendNow, newWorld(t, provider).view().SendMode, provider)
			w := busyWorld(t, provider)
			require.Equal(t, want, w.view().SendMode, provider)
			w.send("more")
			require.Equal(t, want == turn.SendSteer, len(w.offered()) == 1, provider)
		}
	}
}

func TestHeldMessagesGoIntoTheTurnInOrderWhenTheReasonEnds(t *testing.T) {
	for reason, hold := range map[string]func(w *world) (release turn.Command){
		"question": func(w *world) turn.Command { return turn.AnswerCard{ID: w.ask(question()).ID, Text: "This."} },
		"plan":     func(w *world) turn.Command { return turn.AnswerCard{ID: w.ask(plan()).ID, Allow: new(true)} },
		"compaction": func(w *world) turn.Command {
			w.do(turn.Compact{Attempt: w.attempt(), Active: true})
			return turn.Compact{Attempt: w.attempt()}
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := busyWorld(t, "copilot")
			release := hold(w)
			require.Equal(t, turn.SendQueue, w.view().SendMode)
			w.send("A", "B")
			require.Empty(t, w.offered())
			require.True(t, w.do(release).State.HasSteers(w.rules))
			require.Equal(t, []string{"A", "B"}, w.offered())
		})
	}
}

func TestASteerIsOfferedWhileAToolRunsThoughCopilotsButtonReadsQueue(t *testing.T) {
	for provider, button := range map[string]turn.SendMode{"claude": turn.SendSteer, "copilot": turn.SendQueue} {
		w := busyWorld(t, provider)
		w.do(turn.OpenTool{Attempt: w.attempt(), Call: turn.Call{ID: "t"}})
		require.Equal(t, button, w.view().SendMode)
		require.Equal(t, []string{"w1"}, w.do(turn.Send{Text: "more"}).Wake)
		require.Equal(t, []string{"more"}, w.offered())
	}
}

func TestASteerNeverOvertakesAnOlderAutoMessage(t *testing.T) {
	w := newWorld(t, "demo")
	w.send("a", "b")
	w.claim()
	require.Equal(t, turn.SendQueue, w.view().SendMode)
	w.send("c")
	w.refuses(turn.Edit{MessageID: w.id(3), Steer: true}, turn.Conflict, "cannot overtake")
	require.Empty(t, w.offered())
	w.succeed()
	require.Equal(t, []string{"b", "c"}, w.drain())
}

func TestASteerPassesAMessageThatAskedForItsOwnTurnUntilThatIsPromoted(t *testing.T) {
	w := busyWorld(t, "demo")
	w.queue("own turn")
	w.fold("steer")
	w.are(turn.Running, turn.Queued, turn.Steered)
	w.do(turn.Edit{MessageID: w.id(2), Steer: true})
	require.Equal(t, []string{"own turn"}, w.offered())
}

func TestASteerCanBeChangedOnlyUntilItIsOffered(t *testing.T) {
	w := busyWorld(t, "demo")
	traits := w.rules.Providers["demo"]
	traits.ReturnsSteers = false
	w.rules.Providers["demo"] = traits
	w.send("a", "b")
	require.Empty(t, w.do(turn.Sync{Attempt: w.attempt()}).Steers, "an agent that is not ready is offered nothing")
	w.do(turn.Cancel{MessageID: w.id(2)})
	require.Equal(t, []string{"b"}, w.offered())
	require.True(t, w.get(3).Offered)
	require.False(t, w.get(3).Withdrawable)
	w.refuses(turn.Cancel{MessageID: w.id(3)}, turn.Conflict, "cannot give it back")
	w.refuses(turn.Edit{MessageID: w.id(3), Text: new("c")}, turn.Conflict, "already has this message")
	w.refuses(turn.Stop{MessageID: w.id(3)}, turn.Conflict, "has not begun it")
	require.Equal(t, []string{"b"}, w.offered(), "a worker that lost the reply learns of it again")
}

func TestAFoldedSteerIsFinalWhenItsTurnIsDone(t *testing.T) {
	w := busyWorld(t, "demo")
	w.fold("steer")
	require.Empty(t, w.offered())
	require.Equal(t, w.get(1).ID, w.get(2).SteeredInto)
	require.False(t, w.get(2).Final())
	w.succeed()
	w.are(turn.Done, turn.Steered)
	require.True(t, w.get(2).Final())
}

func TestSteersThatTheAgentNeverRanAreQueuedFirst(t *testing.T) {
	w := busyWorld(t, "demo")
	w.queue("queued")
	w.send("A", "B")
	w.offered()
	w.succeed()
	require.False(t, w.get(3).Offered)
	require.Equal(t, []string{"A", "B", "queued"}, w.drain())
}

func TestAHeldMessageWhoseTurnEndsGetsItsOwn(t *testing.T) {
	w := busyWorld(t, "demo")
	w.ask(question())
	w.send("A", "B")
	w.succeed()
	require.Equal(t, "A", w.claim().Text)
	require.Empty(t, w.offered())
}

func TestSteersThatTheAgentHasBegunAreAdoptedAsTheNextTurn(t *testing.T) {
	w := busyWorld(t, "claude")
	w.send("A", "B")
	w.offered()
	finish := turn.Finish{Attempt: w.attempt(), Aftermath: turn.Aftermath{Begun: []int{2, 3}, NextToken: "next"}}
	w.do(finish)
	w.are(turn.Done, turn.Running, turn.Steered)
	require.Equal(t, turn.Attempt{Seq: 2, Token: "next"}, w.attempt())
	require.Empty(t, w.do(finish).Events, "a repeat changes nothing")
	w.succeed()
	w.are(turn.Done, turn.Done, turn.Steered)
}

func TestABegunSteerCannotRunAheadOfARetry(t *testing.T) {
	w := busyWorld(t, "claude")
	w.send("steer")
	w.offered()
	w.finish(turn.Finish{Fault: turn.Faultf(turn.CodeAgentError, "Overloaded."), Aftermath: turn.Aftermath{Begun: []int{2}, NextToken: "next"}})
	w.are(turn.Queued, turn.Failed)
	require.Empty(t, w.seat(), "the agent that began it has to go")
}

func TestASteerWhoseFateIsUnknownFails(t *testing.T) {
	for name, crash := range map[string]func(w *world){
		"the agent died": func(w *world) {
			w.finish(turn.Finish{Cause: turn.CauseWorkerDied, Aftermath: turn.Aftermath{AgentGone: true, Unknown: []int{2}}})
		},
		"the worker died": func(w *world) { w.leave("w1") },
	} {
		w := busyWorld(t, "demo")
		w.send("steer")
		w.offered()
		crash(w)
		w.are(turn.Queued, turn.Failed)
		require.Equal(t, turn.CodeSteerFailed, w.failure(2).Code, name)
	}
}

func TestAFoldedSteerFailsWithItsTurnAndIsNotReplayed(t *testing.T) {
	for code, replayed := range map[turn.Code][]string{turn.CodeAgentError: {"first"}, turn.CodeNoBalance: nil} {
		w := busyWorld(t, "demo")
		w.fold("steer")
		w.fault(code, "No.")
		require.Equal(t, "Steered into the turn above, which failed — not answered. Resend it to get an answer.\n\n"+
			"Error code: relay.steer_failed.", w.failure(2).Note)
		require.Equal(t, replayed, w.drain())
	}
}

func TestASteerStoppedWithItsTurnCanBeResentOnce(t *testing.T) {
	w := busyWorld(t, "demo")
	w.fold("steer")
	w.refuses(turn.Resend{MessageID: w.id(2)}, turn.Conflict, "Only a prompt that failed")
	w.do(turn.Stop{MessageID: w.id(1)})
	w.succeed()
	require.Equal(t, "Stopped with the turn — not answered. Resend it to get an answer.\n\nError code: relay.steer_stopped.", w.failure(2).Note)
	require.Equal(t, []string{"Resend"}, w.buttons(2))

	again := w.do(turn.Resend{MessageID: w.id(2)}).Message
	w.are(turn.Stopped, turn.Failed, turn.Queued)
	require.Equal(t, again.ID, w.get(2).ResentAs)
	require.Equal(t, []string{"Resent"}, w.buttons(2))
	w.refuses(turn.Resend{MessageID: w.id(2)}, turn.Conflict, "already resent")
	require.Equal(t, []string{"steer"}, w.drain())
}

func TestAStoppingTurnTakesNoSteer(t *testing.T) {
	w := busyWorld(t, "demo")
	w.send("before")
	w.do(turn.Stop{MessageID: w.id(1)})
	w.send("after")
	require.Empty(t, w.offered())
	w.succeed()
	require.Equal(t, []string{"before", "after"}, w.drain())
}

func TestATurnTakesAHundredSteers(t *testing.T) {
	w := busyWorld(t, "demo")
	for range 101 {
		w.send("more")
	}
	require.Len(t, w.offered(), 100)
	require.Equal(t, 1, w.view().Queued)
}

func TestACancelledSteerThatWasOfferedFollowsWhatTheAgentDidWithIt(t *testing.T) {
	for name, test := range map[string]struct {
		agent func(w *world)
		want  turn.MessageState
	}{
		"gave it back":     {func(w *world) { w.do(turn.Withdraw{Attempt: w.attempt(), Steer: 2}) }, turn.Cancelled},
		"ended without it": {(*world).succeed, turn.Cancelled},
		"was stopped":      {func(w *world) { w.do(turn.Stop{MessageID: w.id(1)}); w.succeed() }, turn.Cancelled},
		"took it in":       {func(w *world) { w.do(turn.Fold{Attempt: w.attempt(), Steer: 2}) }, turn.Steered},
		"began it":         {func(w *world) { w.finish(turn.Finish{Aftermath: turn.Aftermath{Begun: []int{2}, NextToken: "next"}}) }, turn.Running},
	} {
		t.Run(name, func(t *testing.T) {
			w := busyWorld(t, "demo")
			w.send("steer")
			w.offered()
			require.True(t, w.get(2).Withdrawable)
			outcome := w.do(turn.Cancel{MessageID: w.id(2)})
			require.True(t, outcome.Message.Cancelling)
			require.Equal(t, []string{"w1"}, outcome.Wake)

			test.agent(w)
			require.Equal(t, test.want, w.get(2).State)
			require.False(t, w.get(2).Cancelling || w.get(2).Withdrawable)
			require.Empty(t, w.state().Queue)
		})
	}
}
