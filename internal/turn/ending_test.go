package turn_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func (w *world) runTool(failed bool) {
	w.Helper()
	w.do(turn.OpenTool{Attempt: w.attempt(), Call: turn.Call{ID: "t"}})
	w.do(turn.CloseTool{Attempt: w.attempt(), Result: turn.Result{ID: "t", Failed: failed}})
}

func TestATurnWhoseRequestsWentUnansweredIsNoPlainSuccess(t *testing.T) {
	unanswered := func(requests ...turn.Request) *world {
		w := busyWorld(t, "claude")
		for _, request := range requests {
			w.ask(request)
			w.wait(8 * time.Hour)
			w.runTool(true)
		}
		return w
	}
	w := unanswered(call(turn.EffectOther, "npm test"), call(turn.EffectOther, "npm test"), call(turn.EffectOther, "make"))
	w.succeed()
	require.Equal(t, turn.CodeUnanswered, w.failure(1).Code)
	require.Contains(t, w.failure(1).Note, "refused: Bash npm test; Bash make. No tool call of this turn worked.")
	require.Equal(t, []any{"done", []string{"Resend"}}, []any{w.get(1).Reply, w.buttons(1)})

	w = unanswered(call(turn.EffectOther, "npm test"))
	w.runTool(false)
	w.succeed()
	require.Equal(t, []any{turn.Done, "Nobody answered, so the agent was refused: Bash npm test."}, []any{w.get(1).State, w.get(1).Notice})

	w = unanswered(question(), plan())
	w.succeed()
	require.Equal(t, []any{turn.Done, "Nobody answered the question or the plan."}, []any{w.get(1).State, w.get(1).Notice})

	w = busyWorld(t, "claude")
	w.do(turn.AnswerCard{ID: w.ask(call(turn.EffectOther, "make")).ID, Allow: new(false)})
	w.runTool(true)
	w.succeed()
	require.Equal(t, []any{turn.Done, ""}, []any{w.get(1).State, w.get(1).Notice}, "the user's own no is no surprise")
}

func TestUsageShowsWhileTheTurnRunsWithoutSendingTheMessageAgain(t *testing.T) {
	w := busyWorld(t, "claude")
	usage := turn.Usage{InputTokens: new(int64(10))}
	outcome := w.spend(1, usage)
	require.Len(t, outcome.Events, 1)
	require.Equal(t, usage, outcome.Events[0].Data.(turn.Conversation).TurnUsage)
	require.Equal(t, usage, w.get(1).Usage)
}

func TestASpoiledSessionIsLeftBehindAndTheTranscriptShrinksIfThatRepeats(t *testing.T) {
	w := busyWorld(t, "claude")
	var rooms []int
	for range 3 {
		w.do(turn.Record{SeatID: w.seat(), Handle: "session"})
		w.finish(turn.Finish{Fault: &turn.Fault{Code: turn.CodeRejected, SpoilsSession: true}})
		require.Empty(t, w.state().Handle+w.state().Seat.ID)
		w.send("next")
		rooms = append(rooms, turn.Briefing{}.TranscriptRoom(w.stateAfter(w.claim())))
	}
	w.succeed()
	w.send("next")
	rooms = append(rooms, turn.Briefing{}.TranscriptRoom(w.stateAfter(w.claim())))
	require.Equal(t, []int{200 << 10, 50 << 10, 12800, 200 << 10}, rooms)
}

func (w *world) stateAfter(message *turn.Message) (*turn.State, *turn.Message) {
	return w.state(), message
}

func TestAUsageLimitCanBeTriedFromAnyParkedMessageAndEndsWithAChangeOfModel(t *testing.T) {
	for name, lift := range map[string]func(w *world){
		"the next message": func(w *world) { w.do(turn.RetryNow{MessageID: w.id(2)}) },
		"a later one":      func(w *world) { w.do(turn.RetryNow{MessageID: w.id(3)}) },
		"another model":    func(w *world) { w.do(turn.Update{Model: new("small")}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := busyWorld(t, "claude")
			w.queue("second", "third")
			w.finish(turn.Finish{Fault: &turn.Fault{Code: turn.CodeUsageLimit, Until: w.now.Add(5 * time.Hour)}})
			w.do(turn.Cancel{MessageID: w.id(1)})
			w.counts(0, 0, 2)
			lift(w)
			require.Equal(t, turn.Dispatch{ID: w.state().Dispatch.ID, Seq: 2, Worker: "w1", Pool: "home", At: w.now}, *w.state().Dispatch)
		})
	}
}

func TestClippingInTheMiddleKeepsBothEndsWithinTheLimit(t *testing.T) {
	for limit := 100; limit < 110; limit++ {
		clipped := turn.ClipMiddle("first\n"+strings.Repeat("🌊é", 5000)+"\nFAIL", limit)
		require.LessOrEqual(t, len(clipped), limit)
		require.True(t, utf8.ValidString(clipped))
		require.Regexp(t, `^first\n.*\n… \d+ bytes left out …\n.*\nFAIL$`, clipped)
	}
	require.Equal(t, "whole", turn.ClipMiddle("whole", 5))
}
