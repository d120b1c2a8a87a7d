package turn_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func TestEachCauseWaitsByItsLadderAndTheFifthFailureIsFinal(t *testing.T) {
	const (
		s, m    = time.Second, time.Minute
		skipped = "Relay timeout after 5 attempts. Message was skipped to keep the queue moving. Retry the message.\n\n"
		failed  = "Demo failed: Overloaded.\n\nThe message was failed after 5 attempts to keep the queue moving. " +
			"Send it again once that has passed.\n\nError code: relay.agent_error."
	)
	for cause, test := range map[turn.Cause]struct {
		fail   func(w *world)
		ladder []time.Duration
		note   string
	}{
		turn.CauseStuck: {
			func(w *world) { w.wait(time.Hour) },
			[]time.Duration{30 * s, 30 * s, 30 * s, 30 * s},
			skipped + "The turn reached the max turn duration of 1h.\n\nError code: relay.timeout.",
		},
		turn.CauseWorkerDied: {
			func(w *world) { w.leave("w1"); w.join("w1", "home", "demo") },
			[]time.Duration{2 * s, 2 * s, 2 * s, 2 * s},
			"Relay recovery limit reached after 5 attempts (stale-recovery). The worker kept dying before completing this turn, " +
				"so the message was failed to keep the queue moving. Send it again to retry.\n\n" +
				"The worker went offline.\n\nError code: relay.recovery_limit.",
		},
		turn.CauseFailure: {
			func(w *world) { w.wait(m); w.fault(turn.CodeAgentError, "Overloaded.") },
			[]time.Duration{m, 2 * m, 4 * m, 8 * m},
			failed,
		},
		turn.CauseEarlyFailure: {
			func(w *world) { w.fault(turn.CodeAgentError, "Overloaded.") },
			[]time.Duration{10 * s, 20 * s, 40 * s, 80 * s},
			failed,
		},
	} {
		t.Run(string(cause), func(t *testing.T) {
			w := busyWorld(t, "demo")
			w.queue("next")
			for i, wait := range test.ladder {
				test.fail(w)
				w.are(turn.Queued, turn.Queued)
				require.Nil(t, w.get(1).Failure, "a requeue is no error")
				lastError := w.get(1).Earlier[i].Detail
				require.NotEmpty(t, lastError)
				require.Equal(t, &turn.Retry{Cause: cause, At: w.now.Add(wait), Detail: lastError}, w.get(1).Retry)
				require.Equal(t, cause, w.state().Dispatch.Cause)
				require.Equal(t, w.now.Add(wait), w.state().Dispatch.At)
				require.Equal(t, i+2, w.claim().Attempts)
			}
			test.fail(w)
			w.are(turn.Failed, turn.Queued)
			require.Equal(t, test.note, w.failure(1).Note)
			require.Equal(t, []string{"next"}, w.drain())
		})
	}
}

func TestAFailureIsEarlyWithinFifteenSecondsAndBeforeAnyOutput(t *testing.T) {
	for name, test := range map[string]struct {
		before func(w *world)
		reply  string
		want   turn.Cause
	}{
		"at 15 s":      {func(w *world) { w.wait(15 * time.Second) }, "", turn.CauseEarlyFailure},
		"after 15 s":   {func(w *world) { w.wait(15*time.Second + instant) }, "", turn.CauseFailure},
		"after text":   {func(*world) {}, "Let me", turn.CauseFailure},
		"after a tool": {func(w *world) { w.do(turn.OpenTool{Attempt: w.attempt(), Call: turn.Call{ID: "t"}}) }, "", turn.CauseFailure},
		"after a card": {func(w *world) { w.wait(time.Second); w.ask(question()) }, "", turn.CauseFailure},
		"after an earlier attempt's tool": {func(w *world) {
			w.do(turn.OpenTool{Attempt: w.attempt(), Call: turn.Call{ID: "t"}})
			w.fault(turn.CodeAgentError, "Overloaded.")
			w.claim()
		}, "", turn.CauseEarlyFailure},
	} {
		w := busyWorld(t, "demo")
		test.before(w)
		w.finish(turn.Finish{Reply: test.reply, Fault: turn.Faultf(turn.CodeAgentError, "Overloaded.")})
		require.Equal(t, test.want, w.get(1).Retry.Cause, name)
	}
}

func TestTheNumberOfAttemptsFollowsTheSettingAndTheConversation(t *testing.T) {
	for lowered, note := range map[int]string{0: "after 3 attempts ", 1: "after 1 attempt "} {
		w := newWorld(t, "demo", "OAR_MAX_ATTEMPTS=3")
		w.refuses(turn.Update{MaxAttempts: new(4)}, turn.Invalid, "can only lower the relay's limit of 3")
		w.do(turn.Update{MaxAttempts: &lowered})
		for w.send("a"); !w.get(1).Final(); w.fault(turn.CodeAgentError, "Overloaded.") {
			w.claim()
		}
		require.Contains(t, w.failure(1).Note, note)
	}
}

func TestALongLadderStopsDoublingWithinADay(t *testing.T) {
	w := busyWorld(t, "demo", "OAR_MAX_ATTEMPTS=100")
	for range 80 {
		w.fault(turn.CodeAgentError, "Overloaded.")
		require.WithinRange(t, w.get(1).Retry.At, w.now.Add(10*time.Second), w.now.Add(24*time.Hour))
		w.claim()
	}
	require.Len(t, w.get(1).Earlier, 20)
}

func TestNothingOvertakesAMessageThatWaitsForItsRetry(t *testing.T) {
	w := busyWorld(t, "demo")
	w.send("steer")
	w.offered()
	w.fault(turn.CodeAgentError, "Overloaded.")
	w.deliver(turn.DeliverInterrupt, "urgent")
	w.refuses(turn.Edit{MessageID: w.id(2), Position: new(0)}, turn.Conflict, "nothing overtakes it")
	require.Equal(t, []string{"first", "urgent", "steer"}, w.drain())
}

func TestNoSteerOvertakesARetryByWayOfAContinuation(t *testing.T) {
	w := busyWorld(t, "claude")
	w.fault(turn.CodeAgentError, "Overloaded.")
	w.do(turn.Continue{SeatID: w.seat(), Token: "own"})
	w.send("later")
	require.Empty(t, w.offered())
	w.succeed()
	require.Equal(t, []string{"first", "later"}, w.drain())
}

func TestAWaitingRetryCanBeRunNowOrCancelled(t *testing.T) {
	w := busyWorld(t, "demo")
	w.queue("next")
	w.refuses(turn.RetryNow{MessageID: w.id(1)}, turn.Conflict, "not waiting for a retry")
	w.fault(turn.CodeAgentError, "Overloaded.")
	w.refuses(turn.RetryNow{MessageID: w.id(2)}, turn.Conflict, "not waiting for a retry")
	require.Equal(t, w.now, w.do(turn.RetryNow{MessageID: w.id(1)}).Dispatched.At)
	require.Equal(t, 2, w.claim().Attempts)

	w.fault(turn.CodeAgentError, "Overloaded.")
	next := w.do(turn.Cancel{MessageID: w.id(1)}).Dispatched
	require.Equal(t, 2, next.Seq)
	require.Equal(t, w.now, next.At)
}

func TestEarlierAttemptsAndTheirActivityStayVisible(t *testing.T) {
	w := busyWorld(t, "demo")
	started := w.now
	w.do(turn.OpenTool{Attempt: w.attempt(), Call: turn.Call{ID: "t", Name: "build"}})
	w.wait(time.Minute)
	w.finish(turn.Finish{Reply: "half", Cause: turn.CauseWorkerDied, Detail: "The agent died.", Aftermath: turn.Aftermath{AgentGone: true}})
	ended := w.now
	message := w.claim()
	require.Empty(t, message.Reply)
	require.Equal(t, []turn.Earlier{{
		Attempt: 1, Cause: turn.CauseWorkerDied, Detail: "The agent died.", Phase: turn.PhaseRun, Reply: "half", StartedAt: started, EndedAt: ended,
	}}, message.Earlier)
	w.do(turn.OpenTool{Attempt: w.attempt(), Call: turn.Call{ID: "t", Name: "build"}})
	require.Equal(t, "interrupted", w.activity(0).Status)
	require.Equal(t, 2, w.activity(1).Attempt)
}

func TestAReplacedAttemptAndItsAgentCanWriteNothing(t *testing.T) {
	w := busyWorld(t, "demo")
	old, seat := w.attempt(), w.seat()
	w.wait(time.Hour)
	w.claim()
	for _, command := range []turn.Command{
		turn.Finish{Attempt: old},
		turn.Sync{Attempt: old},
		turn.Fold{Attempt: old},
		turn.Await{Attempt: old},
		turn.OpenTool{Attempt: old},
		turn.CloseTool{Attempt: old},
		turn.Note{Attempt: old},
		turn.Compact{Attempt: old},
		turn.OpenCard{Attempt: old},
		turn.WithdrawCard{Attempt: old},
		turn.Record{SeatID: seat},
		turn.Continue{SeatID: seat},
		turn.StartTask{SeatID: seat},
		turn.EndTask{SeatID: seat},
	} {
		_, err := w.try(command)
		require.ErrorIs(t, err, turn.ErrReplaced, "%T", command)
	}
	w.succeed()
	w.do(turn.Vacate{SeatID: seat})
	require.NotEmpty(t, w.seat())
}

func TestATurnHandedBackAtShutdownCostsNoAttemptAndNoWait(t *testing.T) {
	w := busyWorld(t, "demo")
	for range 10 {
		w.finish(turn.Finish{Cause: turn.CauseRestart, Aftermath: turn.Aftermath{AgentGone: true}})
		require.Zero(t, w.get(1).Attempts)
		require.Equal(t, w.now, w.state().Dispatch.At)
		w.claim()
	}
	require.Equal(t, 1, w.get(1).Attempts)
	require.Equal(t, 11, w.get(1).Attempt)
}

func TestALastWordFromAWorkerTakenForDeadLeavesTheTranscriptWhole(t *testing.T) {
	t.Run("a tool call", func(t *testing.T) {
		w := busyWorld(t, "demo")
		w.relay.Workers = nil
		w.do(turn.OpenTool{Attempt: w.attempt(), Call: turn.Call{ID: "t"}})
		w.are(turn.Queued)
		require.Equal(t, "interrupted", w.activity(0).Status)
	})
	t.Run("a reply, with the next turn begun", func(t *testing.T) {
		w := busyWorld(t, "demo")
		w.send("steer")
		w.offered()
		w.streamed, w.relay.Workers = "the first answer", nil
		w.finish(turn.Finish{Reply: w.streamed, Aftermath: turn.Aftermath{Begun: []int{2}, NextToken: "next"}})
		w.are(turn.Done, turn.Queued)
		require.Empty(t, w.get(2).Earlier[0].Reply)
	})
}
