package turn_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func TestParkingShowsItsReasonCostsNoAttemptAndKeepsTheOrder(t *testing.T) {
	for reason, hold := range map[turn.ParkReason]func(w *world, on bool){
		turn.ParkRelayPaused:        func(w *world, on bool) { w.set(turn.Settings{Paused: on}) },
		turn.ParkConversationPaused: func(w *world, on bool) { w.do(turn.Update{Paused: &on}) },
		turn.ParkRestarting:         func(w *world, on bool) { w.relay.Workers[0].Draining = on; w.refresh() },
		turn.ParkNoWorker: func(w *world, on bool) {
			if w.leave("w1"); !on {
				w.join("w2", "home", "demo")
			}
		},
	} {
		t.Run(string(reason), func(t *testing.T) {
			w := newWorld(t, "demo")
			w.send("a")
			claim := w.claimOf(w.state().Dispatch)
			hold(w, true)
			w.do(claim)
			w.send("b")
			w.wait(year)
			w.counts(0, 0, 2)
			require.Equal(t, reason, w.get(2).Parked.Reason)
			require.NotEmpty(t, w.get(2).Parked.Detail)
			hold(w, false)
			w.counts(2, 0, 0)
			require.Equal(t, []string{"a", "b"}, w.drain())
			require.Equal(t, 1, w.get(1).Attempts)
		})
	}
}

func TestAPauseLetsTheTurnGoOnAndHoldsItsSteers(t *testing.T) {
	w := busyWorld(t, "demo")
	w.send("steer")
	w.set(turn.Settings{Paused: true})
	require.Empty(t, w.offered())
	w.counts(0, 1, 1)
	w.relay.Settings.Paused = false
	require.Equal(t, []string{"w1"}, w.do(turn.Refresh{}).Wake)
	require.Equal(t, []string{"steer"}, w.offered())
}

func TestAnIdleConversationShowsNoReasonThatCouldGoStale(t *testing.T) {
	w := busyWorld(t, "demo")
	w.set(turn.Settings{Paused: true})
	w.succeed()
	require.Nil(t, w.view().Parked)
}

func TestAUsageLimitParksUntilTheResetAtNoCost(t *testing.T) {
	w := busyWorld(t, "claude")
	w.queue("b", "c", "d", "e")
	for range 6 {
		reset := w.now.Add(5 * time.Hour)
		w.finish(turn.Finish{Fault: &turn.Fault{Code: turn.CodeUsageLimit, Until: reset}})
		w.leave("w1")
		w.join("w1", "home", "claude")
		w.counts(0, 0, 5)
		require.Equal(t, &turn.Parked{Reason: turn.ParkUsageLimit, Detail: "Claude's usage limit was reached.", Until: reset}, w.get(5).Parked)
		require.Equal(t, reset, w.state().Dispatch.At)
		w.takes(5*time.Hour, func() bool { return w.view().Parked == nil })
		require.Equal(t, 1, w.claim().Attempts)
	}
	w.succeed()
	require.Equal(t, []string{"b", "c", "d", "e"}, w.drain())
}

func TestAUsageLimitWithoutAResetIsTriedAgainInAMinuteOrOnRequest(t *testing.T) {
	w := busyWorld(t, "claude")
	w.fault(turn.CodeUsageLimit, "Limit reached.")
	require.Equal(t, w.now.Add(time.Minute), w.view().Parked.Until)
	require.Equal(t, w.now, w.do(turn.RetryNow{MessageID: w.id(1)}).Dispatched.At)
	w.counts(1, 0, 0)
	for _, minutes := range []int{2, 4, 8, 16, 32, 60, 60} {
		w.claim()
		w.fault(turn.CodeUsageLimit, "Limit reached.")
		require.Equal(t, w.now.Add(time.Duration(minutes)*time.Minute), w.view().Parked.Until)
	}
}

func TestATaskGoesToTheWarmAgentElseToItsPoolAndNeverToAnother(t *testing.T) {
	w := busyWorld(t, "demo")
	w.join("w2", "home", "demo")
	w.join("w3", "elsewhere", "demo")
	w.succeed()
	w.send("next")
	require.Equal(t, "w1", w.state().Dispatch.Worker)
	w.relay.Workers[0].Draining = true
	w.refresh()
	require.Empty(t, w.state().Dispatch.Worker)
	require.Equal(t, "home", w.state().Dispatch.Pool)
	w.leave("w1")
	w.leave("w2")
	require.Equal(t, `No worker of pool "home" is running.`, w.view().Parked.Detail)
}

func TestAConversationWithoutAPoolJoinsOneThatHasItsProvider(t *testing.T) {
	w := emptyWorld(t)
	w.join("w1", "bare")
	w.do(turn.Create{Profile: turn.Profile{ID: "c1", Provider: "claude"}})
	w.send("a", "b")
	w.claim()
	w.finish(turn.Finish{Fault: turn.Faultf(turn.CodeNotInstalled, "No."), Aftermath: turn.Aftermath{AgentGone: true}})
	require.Empty(t, w.view().Pool)
	w.join("w2", "equipped", "claude")
	w.claim()
	require.Equal(t, "equipped", w.view().Pool)
}

func TestATaskThatComesTwiceStartsOneAttempt(t *testing.T) {
	w := newWorld(t, "demo")
	w.send("a", "b")
	task := w.state().Dispatch
	claim := w.claimOf(task)
	require.Nil(t, w.do(claim).Revoked, "the task that runs the turn is not deleted under it")
	require.Equal(t, "a", w.do(claim).Message.Text, "a worker that lost the reply still gets its prompt")
	require.Equal(t, claim.Token, w.do(w.claimOf(task)).State.Fence())
	w.succeed()
	w.do(w.claimOf(task))
	w.are(turn.Done, turn.Queued)
	require.Equal(t, 1, w.get(1).Attempts)
}

func TestATaskThatComesEarlyIsScheduledAgain(t *testing.T) {
	w := busyWorld(t, "demo")
	w.fault(turn.CodeAgentError, "Overloaded.")
	task := w.state().Dispatch
	again := w.do(w.claimOf(task)).Dispatched
	w.are(turn.Queued)
	require.NotEqual(t, task.ID, again.ID)
	require.Equal(t, task.At, again.At)
}

func TestTheJanitorReplacesALostTaskAndNoOther(t *testing.T) {
	w := newWorld(t, "demo")
	w.send("a")
	task := w.state().Dispatch
	require.Equal(t, w.now.Add(15*time.Second), w.state().Due)
	w.wait(time.Minute)
	require.Nil(t, w.do(turn.Tick{At: w.now, Lost: "an older one"}).Dispatched)
	require.NotEqual(t, task.ID, w.do(turn.Tick{At: w.now, Lost: task.ID}).Dispatched.ID)
	require.Equal(t, []string{"a"}, w.drain())
}
