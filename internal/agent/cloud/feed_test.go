package cloud

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestStalledStreamIsReopenedAfterTwoMinutes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		w.say("One.")
		synctest.Wait()
		w.stall()
		w.finish("Two.")

		assert.Equal(t, "One.\n\nTwo.", w.Finish(prompt.ID).Text())
		opened := w.streamTimes()
		require.Len(t, opened, 2)
		assert.Equal(t, 120*time.Second, opened[1].Sub(opened[0]).Truncate(time.Second))
	})
}

func TestKeepAlivesHoldAStreamOpenThroughALongSilence(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		w.emit(requestStart(), toolUse("grep", object{}, "allow"), requestEnd(1, 1))
		w.pass(3 * time.Hour)
		w.finish("Done.")

		assert.Equal(t, "Done.", w.Finish(prompt.ID).Text())
		assert.Len(t, w.streamTimes(), 1)
	})
}

func TestSilentServiceThatStillAnswersIsNoOutage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		time.Sleep(time.Hour)
		w.finish("Done.")

		assert.Equal(t, "Done.", w.Finish(prompt.ID).Text())
	})
}

func TestDroppedStreamLosesAndRepeatsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		w.say("One.")
		w.emit(requestStart())
		id := w.preview("Two ")
		synctest.Wait()
		w.drop()
		w.delta(id, "and ")
		w.pass(time.Second)
		w.delta(id, "a half.")
		synctest.Wait()
		assert.Equal(t, "One.\n\nTwo ", w.Events().Text(), "a preview with a gap in it went on")

		w.drop()
		w.emit(message(id, "Two and a half."), requestEnd(100, 10))
		w.pass(time.Second)
		w.finish("Three.")

		outcome := w.Finish(prompt.ID)
		assert.Equal(t, "One.\n\nTwo and a half.\n\nThree.", outcome.Text())
		assert.EqualValues(t, 300, *outcome.Usage.InputTokens)
		assert.Equal(t, []string{"Go."}, w.messages())
	})
}

func TestEventInBothHistoryAndStreamCountsOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		synctest.Wait()
		w.setIntercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.FormValue("order") != "" { // the new stream is open, and the history is about to be read
				w.setIntercept(nil)
				w.emit(message(w.preview("On", "ce."), "Once."))
			}
			return false
		})
		w.drop()
		w.pass(time.Second)
		w.emit(idle("end_turn"))

		assert.Equal(t, "Once.", w.Finish(prompt.ID).Text())
	})
}

func TestOutageOfUnderFiveMinutesIsRiddenOut(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		synctest.Wait()
		w.refuseWhere(everything, http.StatusServiceUnavailable, "down")
		w.drop()
		w.finish("Done.")
		time.Sleep(4*time.Minute + 45*time.Second)
		w.setIntercept(nil)

		assert.Equal(t, "Done.", w.Finish(prompt.ID).Text())
		assert.Less(t, len(w.streamTimes()), 40, "the service was hammered")
	})
}

func TestAfterFiveMinutesGoneTheNextAttemptFollowsTheSameTurn(t *testing.T) {
	outages := map[string]func(*world){
		"refused": func(w *world) {
			w.refuseWhere(isStream, http.StatusBadGateway, "down")
			w.drop()
		},
		"hung": func(w *world) {
			w.setIntercept(func(_ http.ResponseWriter, r *http.Request) bool {
				<-r.Context().Done()
				return true
			})
			w.stall()
		},
	}
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				first := w.begin("Go.")
				w.say("One.")
				synctest.Wait()
				outage(w)
				began := time.Now()
				lost := w.AwaitEnd(first.ID)
				assert.Equal(t, 5*time.Minute, time.Since(began))
				require.NotNil(t, lost.Fault)
				assert.Equal(t, turn.CodeAgentError, lost.Fault.Code)
				assert.Contains(t, lost.Fault.Detail, "gone for 5 minutes")
				assert.EqualValues(t, 100, *lost.Usage.InputTokens)

				w.setIntercept(nil)
				w.say("Two.")
				w.restart()
				second := w.try(agenttest.Retry(first))
				w.finish("Three.")

				outcome := w.Finish(second.ID)
				assert.Equal(t, "One.\n\nTwo.\n\nThree.", outcome.Text())
				assert.EqualValues(t, 200, *outcome.Usage.InputTokens, "the first request counts once")
				assert.Equal(t, []string{"Go."}, w.messages())
				assert.Empty(t, w.sent("user.interrupt"))
			})
		})
	}
}

func TestGarbageAndUnknownEventsAreSkipped(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		w.write("event: agent.message\ndata: {not json\n\n\x00\xff\n\ndata: [1]\n\n")
		w.emit(object{"type": "agent.daydream", "content": 7, "error": "none"}, toolResult("unknown", "", false))
		synctest.Wait()
		w.drop()
		w.pass(time.Second)
		w.finish("Done.")

		assert.Equal(t, "Done.", w.Finish(prompt.ID).Text())
	})
}

func TestStreamThatReportsAnErrorIsReopenedAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.begin("Go.")
		w.announce(object{"type": "error", "error": object{"type": "overloaded_error"}})
		w.pass(time.Second)

		assert.Len(t, w.streamTimes(), 2)
	})
}

func TestEnormousLineOnlyCostsTheStream(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		w.write("data: " + strings.Repeat("x", 33<<20))
		w.finish("Done.")

		assert.Equal(t, "Done.", w.Finish(prompt.ID).Text())
		assert.Len(t, w.streamTimes(), 2)
	})
}

func TestPreviewsGiveWayToTheMessage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		w.emit(requestStart())
		w.preview("A false start")
		w.emit(object{"type": "span.model_request_end", "is_error": true}, failure("model_overloaded_error", "retrying"), requestStart())
		w.emit(message(w.preview("Pieces ", "missing."), "Pieces are missing."), requestEnd(1, 1), idle("end_turn"))

		assert.Equal(t, "Pieces are missing.", w.Finish(prompt.ID).Text())
		assert.Contains(t, w.notices(), "trying again: It went wrong.")
	})
}

func TestSessionThatEndsMidTurnIsADeathAndIsReplaced(t *testing.T) {
	endings := map[string]func(*world){
		"terminated": func(w *world) {
			w.with(func() { w.state["status"] = "terminated" })
			w.emit(object{"type": "session.status_terminated"})
		},
		"archived without an event": func(w *world) { w.with(func() { w.state["archived_at"] = "2027-01-01T00:00:00Z" }) },
		"deleted": func(w *world) {
			w.with(func() { w.state = nil })
			w.drop()
		},
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				first := w.begin("Go.")
				end(w)
				assert.ErrorIs(t, agenttest.Await[agent.Died](w.Host, nil).Err, errSessionOver)

				w.restart()
				assert.False(t, w.Start.Resumed)
				w.try(agenttest.Retry(first))
				assert.Equal(t, []string{"Go.", "Go."}, w.messages())
			})
		})
	}
}
