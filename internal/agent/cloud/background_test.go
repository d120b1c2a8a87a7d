package cloud

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
)

// beginRun begins a turn in which the agent starts background work and has its say.
func (w *world) beginRun() agent.Prompt {
	prompt := w.begin("Audit.")
	w.emit(object{"type": "workflow_run.created", "workflow_run_id": "run", "name": "audit"})
	w.say("Started.")
	synctest.Wait()
	return prompt
}

func runEnded() object {
	return object{"type": "workflow_run.status_ended", "workflow_run_id": "run", "result": object{"type": "completed"}}
}

func TestTurnStaysOpenForBackgroundWorkAndTheReplyToIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.beginRun()
		w.emit(idle("end_turn"))
		w.pass(50 * time.Minute)
		w.emit(runEnded())
		w.pass(5 * time.Second)
		w.emit(running(), requestStart())
		w.pass(20 * time.Minute)
		w.emit(message("", "All clear."), requestEnd(1, 1), idle("end_turn"))

		assert.Equal(t, "Started.\n\nAll clear.", w.Finish(prompt.ID).Text())
		assert.Equal(t, "Background work started: audit\nBackground work ended: audit", w.notices())
	})
}

func TestBackgroundWorkKeepsATurnOpenUntilTheTimeout(t *testing.T) {
	cases := map[string]struct {
		setting, after20Minutes, want time.Duration
		staysRunning                  bool
	}{
		"no limit is an hour":             {want: time.Hour},
		"the default":                     {setting: 4 * time.Hour, after20Minutes: 4 * time.Hour, want: 4 * time.Hour},
		"lowered meanwhile":               {setting: 4 * time.Hour, after20Minutes: 25 * time.Minute, want: 25 * time.Minute},
		"raised meanwhile":                {setting: 30 * time.Minute, after20Minutes: 2 * time.Hour, want: 2 * time.Hour},
		"in a session that is never idle": {want: time.Hour, staysRunning: true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.SetBackgroundTimeout(c.setting)
				prompt := w.beginRun()
				if !c.staysRunning {
					w.emit(idle("end_turn"))
				}
				began := time.Now()
				w.pass(20 * time.Minute)
				w.SetBackgroundTimeout(c.after20Minutes)

				w.Finish(prompt.ID)
				assert.Equal(t, c.want, time.Since(began))
				assert.Contains(t, w.notices(), "Send a message to see how the work went.")
				assert.Empty(t, w.sent("user.interrupt"))

				next := w.begin("How did it go?")
				w.say("It goes on.")
				if !c.staysRunning {
					w.emit(idle("end_turn"))
				}
				w.pass(time.Minute)
				require.Len(t, w.endings(), 2, "an earlier turn's work holds this one open")
				assert.Equal(t, "It goes on.", w.Finish(next.ID).Text())
			})
		})
	}
}

func TestCardOfABackgroundRunHoldsItsTimeout(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Respond(agenttest.Ignore)
		w.beginRun()
		use := toolUse("bash", object{"command": "make"}, "ask")
		use["session_thread_id"] = "thread"
		w.emit(object{"type": "session.thread_created", "session_thread_id": "thread", "workflow_run_id": "run"}, use, idle("requires_action"))
		w.pass(3 * time.Hour)

		assert.Equal(t, "make", w.AwaitRequest().Permission.Command)
		assert.Equal(t, "audit", w.AwaitRequest().Subagent)
		assert.Empty(t, w.endings())
	})
}

func TestRunThatEndsWithoutAReplyEndsTheTurn(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.beginRun()
		w.emit(idle("end_turn"), runEnded())
		w.pass(time.Minute)

		assert.Len(t, w.endings(), 1)
		assert.NotContains(t, w.notices(), "Send a message")
	})
}

func TestRunThatFailsSaysWhy(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.beginRun()
		failed := runEnded()
		failed["result"] = object{"type": "error", "error": object{"type": "timeout_error", "message": "It took too long."}}
		w.emit(failed)

		assert.Contains(t, w.notices(), "Background work failed (It took too long): audit")
	})
}

func TestStallIsNotTakenForTheAgentHavingHadItsSay(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.beginRun()
		w.emit(idle("end_turn"), runEnded())
		synctest.Wait()
		w.stall()
		w.finish("All clear.")

		assert.Equal(t, "Started.\n\nAll clear.", w.Finish(prompt.ID).Text())
	})
}
