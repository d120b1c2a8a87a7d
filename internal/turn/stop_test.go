package turn_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func TestStopKeepsThePartialReplyClosesTheCardsAndLetsTheQueueGoOn(t *testing.T) {
	w := busyWorld(t, "demo")
	w.queue("next")
	w.ask(question())
	require.Equal(t, []string{"w1"}, w.do(turn.Stop{MessageID: w.id(1)}).Wake)
	require.Equal(t, turn.Withdrawn, w.get(1).Cards[0].Answer.Verdict)
	require.True(t, w.get(1).Stopping)
	require.Nil(t, w.state().Dispatch, "the next turn waits until the agent has stopped")
	w.finish(turn.Finish{Reply: "half"})
	w.are(turn.Stopped, turn.Queued)
	require.Equal(t, "half", w.get(1).Reply)
	require.Equal(t, []string{"next"}, w.drain())
}

func TestAStoppingTurnIsGrantedNothingMore(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.Update{Mode: new(turn.ModeAutopilot)})
	w.do(turn.Stop{MessageID: w.id(1)})
	require.Equal(t, turn.Withdrawn, w.ask(call(turn.EffectOther, "rm -r build")).Answer.Verdict)
	require.Equal(t, turn.Withdrawn, w.ask(question()).Answer.Verdict)
}

func TestAStopThatTheWorkerNeverCarriesOutEndsTheTurnAnyway(t *testing.T) {
	w := busyWorld(t, "demo")
	w.streamed = "half"
	token := w.attempt().Token
	w.do(turn.Stop{MessageID: w.id(1)})
	w.wait(10 * time.Second)
	w.do(turn.Stop{MessageID: w.id(1)})
	w.takes(5*time.Second, w.idle)
	w.are(turn.Stopped)
	require.Equal(t, "half", w.get(1).Reply)
	require.Equal(t, token, w.state().Halted)
	require.Empty(t, w.seat())
}

func TestALateOrRepeatedStopNeverHitsTheNextTurn(t *testing.T) {
	w := busyWorld(t, "demo")
	w.queue("b", "c", "d")
	w.succeed()
	w.claim()
	w.refuses(turn.Stop{MessageID: w.id(1)}, turn.Conflict, "already ended")
	w.do(turn.Stop{MessageID: w.id(2)})
	w.succeed()
	w.claim()
	require.Empty(t, w.do(turn.Stop{MessageID: w.id(2), Pause: true}).Events)
	w.refuses(turn.Stop{MessageID: w.id(4)}, turn.Conflict, "Use Cancel instead")
	w.succeed()
	w.are(turn.Done, turn.Stopped, turn.Done, turn.Queued)
}

func TestAStopThatRacesARequeueStillEndsItsMessage(t *testing.T) {
	stop := func(w *world) { w.do(turn.Stop{MessageID: w.id(1)}) }
	requeue := func(w *world) {
		w.finish(turn.Finish{Reply: "half", Cause: turn.CauseWorkerDied, Aftermath: turn.Aftermath{AgentGone: true}})
	}
	for _, race := range [][2]func(*world){{stop, requeue}, {requeue, stop}} {
		w := busyWorld(t, "demo")
		w.queue("next")
		race[0](w)
		race[1](w)
		w.are(turn.Stopped, turn.Queued)
		require.Equal(t, "half", w.get(1).Reply)
		require.Equal(t, w.now, w.state().Dispatch.At, "the next message does not inherit the wait")
		require.Equal(t, 1, w.view().Totals.Turns)
	}
}

func TestStopCanPauseTheQueue(t *testing.T) {
	w := busyWorld(t, "demo")
	w.queue("next")
	w.do(turn.Stop{MessageID: w.id(1), Pause: true})
	w.succeed()
	w.counts(0, 0, 1)
	require.Equal(t, w.get(1).ID, w.view().PausedBy)
}

func TestStopLeavesBackgroundTasksAlone(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.StartTask{SeatID: w.seat(), ID: "t"})
	w.do(turn.Stop{MessageID: w.id(1)})
	w.succeed()
	require.Equal(t, turn.TaskRunning, w.view().Tasks[0].Status)
	require.Empty(t, w.view().Tasks[0].Stopping)
}

func TestKillFailsTheTurnWithoutWaitingForTheWorker(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.Record{SeatID: w.seat(), Handle: "history", Process: "42"})
	w.do(turn.StartTask{SeatID: w.seat(), ID: "t"})
	w.queue("next")
	w.streamed = "half"
	token, seat := w.attempt().Token, w.seat()

	require.Equal(t, []string{"w1"}, w.do(turn.Kill{}).Wake)
	w.are(turn.Failed, turn.Queued)
	require.Equal(t, "The session was killed while this turn was running. "+
		"Send the message again; a new agent takes it, with the history intact.\n\nError code: relay.session_killed.", w.failure(1).Note)
	require.Equal(t, "half", w.get(1).Reply)
	require.Equal(t, token, w.state().Halted)
	require.Equal(t, turn.TaskLost, w.view().Tasks[0].Status)

	w.claim()
	require.NotEqual(t, seat, w.seat())
	require.Equal(t, "history", w.state().Handle)
	require.Equal(t, "42", w.state().Process, "the new agent's worker ends this predecessor first")
}

func TestKillBetweenTurnsOnlyEndsTheAgent(t *testing.T) {
	w := busyWorld(t, "demo")
	w.succeed()
	w.do(turn.Kill{})
	w.are(turn.Done)
	require.False(t, w.state().Active())
}
