package cloud

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestMessageIsSentOnceWhereverItsAttemptIsCutOff(t *testing.T) {
	// Each is what becomes of the request that sends the message.
	cuts := map[string]struct{ arrives, queued, workerDies bool }{
		"worker dies just before the send":        {workerDies: true},
		"worker dies just after the send":         {workerDies: true, arrives: true},
		"worker dies while the message is queued": {workerDies: true, arrives: true, queued: true},
		"send fails":                  {},
		"send fails after it arrived": {arrives: true},
	}
	for name, cut := range cuts {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.begin("Go.")
				w.finish("The answer to the same words, said earlier.")
				synctest.Wait()

				w.with(func() { w.queueing = cut.queued })
				w.setIntercept(func(rw http.ResponseWriter, r *http.Request) bool {
					if !isSend(r) {
						return false
					}
					if cut.arrives {
						w.routes.ServeHTTP(httptest.NewRecorder(), r)
					}
					if cut.workerDies {
						<-t.Context().Done()
					}
					refuse(rw, http.StatusInternalServerError, "oops")
					return true
				})
				first := w.try(agenttest.NewPrompt("Go."))
				if !cut.workerDies {
					assert.Equal(t, turn.CodeAgentError, w.AwaitEnd(first.ID).Fault.Code)
				}
				w.setIntercept(nil)
				w.restart()
				second := w.try(agenttest.Retry(first))
				w.finish("Gone.")

				assert.Equal(t, "Gone.", w.Finish(second.ID).Text())
				assert.Equal(t, []string{"Go.", "Go."}, w.messages())
			})
		})
	}
}

func TestTurnThatEndedWhileTheWorkerWasDownIsReadFromTheHistory(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		first := w.begin("Go.")
		w.Close()
		w.finish("Done.")
		w.restart()

		assert.Equal(t, "Done.", w.Finish(w.Send(agenttest.Retry(first))).Text())
		assert.Len(t, w.messages(), 1)
		assert.Empty(t, w.sent("user.interrupt"), "Close interrupted the turn")
	})
}

func TestRetryOfASpoiledTurnSendsAgain(t *testing.T) {
	spoilers := map[string]func(w *world, turnID string){
		"interrupted": func(w *world, turnID string) {
			w.Interrupt(turnID)
			w.Finish(turnID)
			w.emit(idle("end_turn"))
		},
		"interrupted by an attempt that could store nothing more": func(w *world, turnID string) {
			before := w.Handle()
			w.Interrupt(turnID)
			w.emit(idle("end_turn"))
			require.NoError(w.t, w.Remember(w.t.Context(), before))
		},
		"stopped without the service learning of it": func(w *world, turnID string) {
			w.refuseWhere(isSend, http.StatusServiceUnavailable, "down")
			w.Interrupt(turnID)
			w.setIntercept(nil)
			w.emit(idle("end_turn"))
		},
		"failed": func(w *world, turnID string) {
			w.emit(failure("model_overloaded_error", "exhausted"), idle("retries_exhausted"))
			assert.Equal(w.t, turn.CodeAgentError, w.AwaitEnd(turnID).Fault.Code)
		},
		"failed unobserved": func(w *world, _ string) {
			w.Close()
			w.emit(failure("model_overloaded_error", "exhausted"), idle("retries_exhausted"))
		},
	}
	for name, spoil := range spoilers {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				first := w.begin("Go.")
				w.say("Half")
				spoil(w, first.ID)
				w.restart()
				second := w.try(agenttest.Retry(first))
				w.finish("Whole.")

				assert.Equal(t, "Whole.", w.Finish(second.ID).Text())
				assert.Equal(t, []string{"Go.", "Go."}, w.messages())
			})
		})
	}
}

func TestNewMessageWaitsForAnAbandonedTurnAndGetsItsOwnReply(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.begin("Old.")
		w.restart()
		w.Respond(agenttest.Allow)
		prompt := w.try(agenttest.NewPrompt("New."))
		use := w.emit(requestStart(), toolUse("bash", object{"command": "make"}, "ask"))
		w.emit(requestEnd(5000, 500), idle("requires_action"))
		w.pass(20 * time.Minute)
		assert.Equal(t, []string{"Old."}, w.messages())
		assert.Contains(t, w.notices(), "Waiting for an earlier turn")
		assert.Len(t, w.sent("user.tool_confirmation"), 1, "the old turn stays blocked")

		w.emit(toolResult(use, "made", false))
		w.finish("The old reply.")
		synctest.Wait()
		w.finish("The new reply.")

		outcome := w.Finish(prompt.ID)
		assert.Equal(t, "The new reply.", outcome.Text())
		assert.EqualValues(t, 100, *outcome.Usage.InputTokens)
		assert.Equal(t, []string{"Old.", "New."}, w.messages())
		assert.Empty(t, w.sent("user.interrupt"))
	})
}

func TestSlowEndOfAStoppedTurnDoesNotEndTheNext(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Interrupt(w.begin("Old.").ID)
		prompt := w.try(agenttest.NewPrompt("New."))
		w.pass(3 * time.Second)
		w.finish("Last words.")
		synctest.Wait()
		w.finish("The new reply.")

		assert.Equal(t, "The new reply.", w.Finish(prompt.ID).Text())
		assert.Len(t, w.sent("user.interrupt"), 1)
	})
}

func TestStopThatWasLostIsRepeatedBeforeTheNextMessage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		old := w.begin("Old.")
		w.refuseWhere(isSend, http.StatusServiceUnavailable, "down")
		w.Interrupt(old.ID)
		w.Finish(old.ID)
		assert.Contains(t, w.notices(), "The remote turn may go on")

		w.setIntercept(nil)
		w.emit(toolUse("bash", object{"command": "make"}, "ask"), idle("requires_action"))
		w.restart()
		w.Respond(agenttest.Allow)
		w.try(agenttest.NewPrompt("New."))
		assert.Len(t, w.sent("user.interrupt"), 1)
		assert.Equal(t, "deny", w.sent("user.tool_confirmation")[0]["result"])
		assert.Empty(t, w.Requests())

		w.emit(idle("end_turn"))
		synctest.Wait()
		assert.Equal(t, []string{"Old.", "New."}, w.messages())
	})
}

func TestStopDuringTheSendArrivesAfterTheMessage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.setIntercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if isSend(r) {
				w.setIntercept(nil)
				time.Sleep(time.Second)
			}
			return false
		})
		w.Interrupt(w.try(agenttest.NewPrompt("Go.")).ID)

		w.with(func() {
			require.Len(t, w.received, 2)
			assert.Equal(t, "user.interrupt", w.received[1]["type"])
		})
	})
}

func TestMessageThatIsNeverTakenUpFailsAndIsSentAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.with(func() { w.queueing = true })
		first := w.try(agenttest.NewPrompt("Go."))
		w.emit(message("", "Earlier work."), idle("end_turn"))
		w.pass(4 * time.Minute)
		assert.Empty(t, w.endings())
		w.pass(time.Minute + time.Second)
		require.Len(t, w.endings(), 1)
		assert.Equal(t, errNeverStarted, w.endings()[0].Fault)
		assert.Empty(t, w.Events().Text())

		w.emit(idle("end_turn"))
		w.try(agenttest.Retry(first))
		assert.Len(t, w.messages(), 2)
	})
}

func TestUsageAndCostCoverOneTurn(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		turnCosting := func(totalCents string) turn.Usage {
			prompt := w.begin("Go.")
			w.say("One.")
			if totalCents != "" {
				w.with(func() { w.state["usage"] = object{"list_cost": object{"amount": totalCents, "currency": "USD"}} })
			}
			w.finish("Two.")
			return w.Finish(prompt.ID).Usage
		}

		assert.Nil(t, turnCosting("").CostUSD)
		turnCosting("250")
		assert.Equal(t, turn.Usage{
			InputTokens: new(int64(200)), OutputTokens: new(int64(20)),
			CacheReadTokens: new(int64(14)), CacheWriteTokens: new(int64(6)), CostUSD: new(0.25),
		}, turnCosting("275"))
	})
}

func TestUsageIsReportedAsItComesAndOnceOverAllAttempts(t *testing.T) {
	costing := func(cents string) object {
		return object{"type": "session.usage", "usage": object{"list_cost": object{"amount": cents}}}
	}
	for name, unobserved := range map[string][]object{
		"followed again": nil,
		"sent again":     {failure("model_overloaded_error", "exhausted"), idle("retries_exhausted")},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				first := w.begin("Go.")
				w.say("One.")
				w.emit(costing("25"))
				synctest.Wait()
				before := w.Events().Usage()
				assert.Equal(t, new(int64(100)), before.InputTokens)
				assert.Equal(t, new(0.25), before.CostUSD)

				w.Close()
				w.say("Two.")
				w.emit(unobserved...)
				w.with(func() { w.state["usage"] = costing("50")["usage"] })
				w.restart()
				second := w.try(agenttest.Retry(first))
				w.emit(costing("75"))
				w.finish("Three.")

				total := before.Plus(w.Finish(second.ID).Usage)
				assert.Equal(t, new(int64(300)), total.InputTokens)
				assert.Equal(t, new(0.75), total.CostUSD)
			})
		})
	}
}

func TestRefusedCallFailsWhateverTheServiceMakesOfIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		use := w.emit(toolUse("bash", object{"command": "make"}, "ask"))
		synctest.Wait()
		w.emit(toolResult(use, "Not run.", false))
		w.finish("Done.")

		ended := agenttest.All[agent.ToolEnded](w.Finish(prompt.ID).Events)
		assert.Equal(t, []agent.ToolEnded{{ID: use, Output: agenttest.Refusal, Failed: true}}, ended)
	})
}
