package turn_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func TestATurnGoesOnlyToAPoolMateThatHasItsProvider(t *testing.T) {
	w := newWorld(t, "claude")
	w.send("first")
	require.Empty(t, w.state().Dispatch.Worker, "any worker will do while all have it")
	stale := w.state().Dispatch

	w.relay.Workers = append(w.relay.Workers, turn.Worker{ID: "w2", Pool: "home", Ready: []string{"demo"}})
	w.do(turn.Claim{Attempt: turn.Attempt{Seq: 1, Token: "t"}, Dispatch: stale.ID, Worker: "w2"})
	require.True(t, w.idle())
	require.Equal(t, "w1", w.state().Dispatch.Worker)
	require.Equal(t, 1, w.claim().Attempts)
}

func TestAMessageLeavesAFullWorkersWarmAgentOnlyIfThatLosesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		setUp  func(w *world)
		worker string
	}{
		"a pool mate":               {func(w *world) { w.join("w2", "home", "demo") }, ""},
		"no pool mate":              {func(w *world) { w.join("w2", "away", "demo") }, "w1"},
		"a mate without a provider": {func(w *world) { w.join("w2", "home") }, "w1"},
		"a background task": {func(w *world) {
			w.join("w2", "home", "demo")
			w.do(turn.StartTask{SeatID: w.seat(), ID: "task"})
		}, "w1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := busyWorld(t, "demo")
			w.succeed()
			test.setUp(w)
			w.send("second")
			require.Equal(t, "w1", w.state().Dispatch.Worker)
			w.do(turn.PassOn{Dispatch: w.state().Dispatch.ID})
			require.Equal(t, test.worker, w.state().Dispatch.Worker)
			require.Equal(t, "w1", w.state().Seat.Worker, "the agent stays warm, in case its worker is free first")
		})
	}
}

func TestAMessageThatWaitsForAnAgentSaysSoAndSpendsNoAttempt(t *testing.T) {
	w := newWorld(t, "demo")
	w.send("first")
	claim := w.claimOf(w.state().Dispatch)
	claim.NoRoom = true
	w.do(claim)
	require.Equal(t, w.now.Add(turn.Patience), w.state().Dispatch.At)

	w.relay.Workers[0].AtAgentLimit = true
	w.refresh()
	require.Equal(t, "agent", w.get(1).WaitsFor)
	require.True(t, w.view().WaitsForAgent && !w.view().WaitsForSlot)
	w.join("w2", "home", "demo")
	require.Equal(t, "slot", w.get(1).WaitsFor)
	require.Equal(t, 1, w.claim().Attempts)
}

func TestPoolsAreRankedByLoadAndThoseWithoutTheProviderComeLast(t *testing.T) {
	relay := turn.Relay{Workers: []turn.Worker{
		{ID: "a", Pool: "bare", Concurrency: 8},
		{ID: "b", Pool: "small", Concurrency: 1, Ready: []string{"demo"}},
		{ID: "c", Pool: "large", Concurrency: 8, Ready: []string{"demo"}},
		{ID: "d", Pool: "leaving", Concurrency: 8, Ready: []string{"demo"}, Draining: true},
	}}
	require.Equal(t, []string{"large", "small", "bare"}, relay.PoolsFor(turn.Profile{Provider: "demo"}, map[string]int{"small": 1, "large": 4}))
	require.Equal(t, []string{"bare"}, relay.PoolsFor(turn.Profile{Provider: "demo", Pool: "bare"}, nil))

	firsts := map[string]bool{}
	for id := range 'z' - 'a' {
		firsts[relay.PoolsFor(turn.Profile{ID: string('a' + id), Provider: "demo"}, nil)[0]] = true
	}
	require.Equal(t, map[string]bool{"small": true, "large": true}, firsts, "a tie is spread")
}
