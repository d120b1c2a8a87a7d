package turn_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func TestAReportedTurnIsAliveHoweverLongItRuns(t *testing.T) {
	w := busyWorld(t, "demo", "OAR_MAX_TURN_DURATION=0")
	w.wait(72 * time.Hour)
	w.are(turn.Running)
}

func TestATurnUnreportedForTenMinutesIsStuck(t *testing.T) {
	w := busyWorld(t, "claude-cloud")
	w.wait(7 * time.Minute)
	w.tick()
	w.unreported = true
	w.do(turn.Tick{At: w.now, Token: "another attempt", ReportedAt: w.now.Add(time.Minute)})
	w.takes(10*time.Minute, w.idle)
	require.Equal(t, turn.CauseStuck, w.get(1).Retry.Cause)
	require.Equal(t, "The worker did not report this turn for 10m.", w.get(1).Earlier[0].Detail)
	require.Empty(t, w.state().Halted, "a remote turn is let go, not interrupted")
}

func TestTheMaxTurnDurationRequeuesAfterAnHourOnEveryProviderButGrok(t *testing.T) {
	for provider := range rulesWith(t).Providers {
		w := busyWorld(t, provider)
		token := w.attempt().Token
		w.takes(time.Hour, w.idle)
		require.Equal(t, provider == "grok", w.get(1).Final(), provider)
		require.Equal(t, token, w.state().Halted, provider)
	}
}

func TestEachAttemptAndEachTurnIsTimedAlone(t *testing.T) {
	w := busyWorld(t, "demo")
	w.queue("next")
	w.wait(59 * time.Minute)
	w.succeed()
	for range 2 {
		w.claim()
		w.takes(time.Hour, w.idle)
	}
}

func TestAnOpenCardStopsTheWatchesAndItsCloseRestartsThem(t *testing.T) {
	for limit, unreported := range map[time.Duration]bool{time.Hour: false, 10 * time.Minute: true} {
		w := busyWorld(t, "demo")
		w.unreported = unreported
		w.wait(limit - time.Minute)
		card := w.ask(question())
		w.wait(7 * time.Hour)
		w.are(turn.Waiting)
		w.do(turn.AnswerCard{ID: card.ID, Text: "This."})
		w.takes(limit, w.idle)
	}
}

func TestACardThatNeverWaitedRestartsNoWatch(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.Update{CardTimeoutSeconds: new(0)})
	w.wait(50 * time.Minute)
	w.ask(question())
	w.ask(call(turn.EffectRead, ""))
	w.takes(10*time.Minute, w.idle)
}

// await has the agent wait for another conversation.
func (w *world) await(d time.Duration) {
	w.do(turn.Await{Attempt: w.attempt(), Conversations: []string{"c2"}})
	w.wait(d)
	w.do(turn.Await{Attempt: w.attempt()})
}

func TestAWaitForAnotherConversationDoesNotCount(t *testing.T) {
	w := busyWorld(t, "demo")
	w.wait(59 * time.Minute)
	w.await(time.Hour)
	w.await(10 * time.Minute)
	w.takes(time.Minute, w.idle)
}

func TestAWaitThatNeverEndsIsExcusedForAnHour(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.Await{Attempt: w.attempt(), Conversations: []string{"c2"}})
	w.takes(2*time.Hour, w.idle)
}

func TestTheMaxTurnDurationChangesUnderARunningTurn(t *testing.T) {
	w := busyWorld(t, "demo")
	w.wait(30 * time.Minute)
	w.set(turn.Settings{MaxTurn: new(time.Duration(0))})
	w.wait(9 * time.Hour)
	w.set(turn.Settings{MaxTurn: new(10 * time.Hour)})
	w.takes(30*time.Minute, w.idle)

	w.claim()
	w.wait(6 * time.Minute)
	w.set(turn.Settings{MaxTurn: new(5 * time.Minute)})
	w.wait(0)
	w.are(turn.Queued)
}

func TestGroksCeilingCountsCardsAndFailsTheTurn(t *testing.T) {
	w := busyWorld(t, "grok")
	card := w.ask(question())
	w.wait(30 * time.Minute)
	w.do(turn.AnswerCard{ID: card.ID, Text: "This."})
	w.ask(question())
	w.takes(30*time.Minute, w.idle)
	require.Equal(t, "System note: the Grok turn stalled and was stopped (grok turn exceeded the 60-minute turn ceiling). "+
		"Send a new message to retry.\n\nError code: relay.turn_ceiling.", w.failure(1).Note)
	require.Equal(t, turn.Withdrawn, w.get(1).Cards[1].Answer.Verdict)
}

func TestGroksCeilingFollowsTheSettingAndLeavesOutWaitsBeforeACard(t *testing.T) {
	w := busyWorld(t, "grok")
	w.set(turn.Settings{MaxTurn: new(90 * time.Minute)})
	w.await(40 * time.Minute)
	w.do(turn.AnswerCard{ID: w.ask(question()).ID, Text: "This."})
	w.takes(90*time.Minute, w.idle)
	require.Contains(t, w.failure(1).Note, "90-minute turn ceiling")
}

func TestAnExtensionTurnIsAFailureAfterTwoHoursCardsIncluded(t *testing.T) {
	w := busyWorld(t, "copilot-extension")
	w.wait(30 * time.Minute)
	w.ask(question())
	w.takes(90*time.Minute, w.idle)
	require.Equal(t, &turn.Retry{Cause: turn.CauseFailure, At: w.now.Add(time.Minute), Detail: "The turn reached Copilot's limit of 2h."}, w.get(1).Retry)
}

func TestACardWhoseWorkerIsOfflineIsClosedAndItsTurnRequeued(t *testing.T) {
	w := busyWorld(t, "demo")
	card := w.ask(question())
	w.leave("w1")
	w.are(turn.Queued)
	require.Equal(t, turn.CauseWorkerDied, w.get(1).Retry.Cause)
	w.refuses(turn.AnswerCard{ID: card.ID, Text: "This."}, turn.Conflict, "closed before your answer came")
}

func TestAGapCountsTowardNoWatch(t *testing.T) {
	for name, test := range map[string]struct {
		provider string
		limit    time.Duration
		begin    func(w *world)
	}{
		"max turn duration": {"demo", time.Hour, func(*world) {}},
		"inactivity":        {"demo", 10 * time.Minute, func(w *world) { w.unreported = true }},
		"ceiling":           {"grok", time.Hour, func(*world) {}},
		"turn cap":          {"copilot-extension", 2 * time.Hour, func(w *world) { w.ask(question()) }},
		"card":              {"demo", 8 * time.Hour, func(w *world) { w.ask(question()) }},
		"background":        {"demo", 4 * time.Hour, func(w *world) { w.leaveTask("t") }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.provider)
			w.sleep(year) // one before the turn adds nothing
			w.send("first")
			w.claim()
			test.begin(w)
			before := w.view()
			for range 2 {
				w.wait(time.Minute)
				w.sleep(year)
			}
			w.takes(test.limit-2*time.Minute, func() bool {
				after := w.view()
				return after.Busy != before.Busy || after.Waiting != before.Waiting || len(after.Tasks) > 0 && after.Tasks[0].Stopping != ""
			})
		})
	}
}

func TestOnlyTheJanitorEnforcesAWatchAndOnlyUpToItsPass(t *testing.T) {
	w := busyWorld(t, "demo")
	pass := w.now
	w.now = w.now.Add(year) // a gap that is not on record yet
	w.do(turn.Tick{At: pass})
	w.queue("next")
	w.succeed()
	w.are(turn.Done, turn.Queued)
}

func TestSilenceWindowsByProviderAndSetting(t *testing.T) {
	const s, m = time.Second, time.Minute
	type windows [3]time.Duration // when idle, in a model request, in a tool call
	for _, test := range []struct {
		provider string
		settings []string
		want     windows
	}{
		{"copilot", nil, windows{120 * s, 300 * s, 30 * m}},
		{"openai", nil, windows{120 * s, 300 * s, 30 * m}},
		{"demo", nil, windows{120 * s, 300 * s, 30 * m}},
		{"cursor", nil, windows{300 * s, 300 * s, 30 * m}},
		{"acp", nil, windows{300 * s, 300 * s, 30 * m}},
		{"grok", nil, windows{300 * s, 300 * s, 30 * m}},
		{"claude", []string{"OAR_TURN_STALL_IDLE=1s"}, windows{10 * m, 10 * m, 30 * m}},
		{"copilot-extension", nil, windows{}},
		{"claude-cloud", nil, windows{}},
		{"copilot", []string{"OAR_TURN_STALL_IDLE=60s"}, windows{60 * s, 150 * s, 15 * m}},
		{"copilot", []string{"OAR_TURN_STALL_IDLE=60s", "OAR_TURN_STALL_TOOL=1m"}, windows{60 * s, 150 * s, m}},
		{"copilot", []string{"OAR_TURN_STALL_MODEL=0"}, windows{120 * s, 0, 30 * m}},
		{"copilot", []string{"OAR_TURN_STALL_IDLE=0", "OAR_TURN_STALL_TOOL=1m"}, windows{}},
		{"cursor", []string{"OAR_TURN_STALL_IDLE=0"}, windows{}},
		{"grok", []string{"OAR_TURN_STALL_IDLE=0"}, windows{300 * s, 300 * s, 30 * m}},
		{"grok", []string{"OAR_TURN_STALL_IDLE=0", "OAR_TURN_STALL_TOOL=1m"}, windows{300 * s, 300 * s, m}},
		{"grok", []string{"OAR_TURN_STALL_TOOL=0"}, windows{300 * s, 300 * s, 0}},
	} {
		rules := rulesWith(t, test.settings...)
		var got windows
		for i, doing := range []string{"nothing", "model", "tool"} {
			got[i], _ = outlast(rules, test.provider, doing, true)
		}
		require.Equal(t, test.want, got, "%s with %v", test.provider, test.settings)
	}
}

// outlast keeps an agent silent until the watch logs that or ends the turn, and returns when it did.
func outlast(rules *turn.Rules, provider, doing string, answersProbes bool) (time.Duration, *turn.Fault) {
	const start = time.Second
	state := &turn.State{Profile: turn.Profile{Provider: provider}, Turn: &turn.Turn{}}
	silence := turn.Silence{ModelRequest: doing != "nothing"}
	if silence.Start(start); doing == "tool" {
		silence.OpenTool("t", "build")
	}
	for {
		alarm, at := silence.Next(state, rules)
		if alarm == turn.NoAlarm || at > 24*time.Hour {
			return 0, nil
		}
		if fault := silence.Raise(alarm, at, state, rules); alarm != turn.AlarmProbe {
			return at - start, fault
		}
		if answersProbes {
			silence.Probed(at, true)
		}
	}
}

func TestSilenceNotesNameTheRuntimeAndWhatItWasDoing(t *testing.T) {
	for want, test := range map[string]struct {
		provider, doing string
		answersProbes   bool
	}{
		"Copilot runtime sent nothing for 120s":                                     {"copilot", "nothing", true},
		"Copilot runtime sent nothing for 300s while a model request was running":   {"openai", "model", true},
		"Cursor runtime sent nothing for 300s while a model request was running":    {"cursor", "nothing", true},
		"Grok runtime sent nothing for 1800s while a tool was running (build)":      {"grok", "tool", true},
		"Copilot runtime stopped answering (nothing for 120s, no reply when asked)": {"copilot", "model", false},
	} {
		_, fault := outlast(rulesWith(t), test.provider, test.doing, test.answersProbes)
		require.Equal(t, &turn.Fault{Code: turn.CodeSilent, Detail: "System note: the " + want + ", so the relay ended the turn."}, fault)
	}
}
