package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A stage is an agent and its host. Emit blocks until the test takes the event.
type stage struct {
	*actor
	t           *testing.T
	events      chan agent.Event
	answers     chan turn.Answer
	asked       turn.Request
	handle      string
	rememberErr error
}

func (s *stage) Emit(event agent.Event) {
	select {
	case s.events <- event:
	case <-s.t.Context().Done():
	}
}

func (s *stage) Ask(ctx context.Context, request turn.Request) turn.Answer {
	s.asked = request
	select {
	case answer := <-s.answers:
		return answer
	case <-ctx.Done():
		return turn.Answer{Verdict: turn.Withdrawn, Text: "Withdrawn."}
	}
}

func (s *stage) Remember(_ context.Context, handle string) error {
	if s.rememberErr == nil {
		s.handle = handle
	}
	return s.rememberErr
}

func (*stage) BackgroundTimeout() time.Duration { return 0 }

func onStage(t *testing.T, test func(t *testing.T, s *stage)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &stage{t: t, events: make(chan agent.Event), answers: make(chan turn.Answer, 1)}
		s.launch()
		test(t, s)
	})
}

func (s *stage) launch() {
	launched, start, err := New(agent.Machine{}).Launch(s.t.Context(), agent.Spec{Handle: s.handle}, s)
	require.NoError(s.t, err)
	require.True(s.t, start.Resumed)
	s.actor = launched.(*actor)
	s.t.Cleanup(s.Close)
}

// send begins a turn, with id for both the turn and its message.
func (s *stage) send(id, text string) {
	prompt := agent.Prompt{ID: id, MessageID: id, Preamble: "/crash", Text: text}
	require.NoError(s.t, s.Prompt(s.t.Context(), prompt))
}

func (s *stage) steer(turnID, text string) {
	require.NoError(s.t, s.Steer(s.t.Context(), turnID, agent.Prompt{ID: text, Text: text}))
}

func (s *stage) expect(events ...agent.Event) {
	s.t.Helper()
	for _, event := range events {
		require.Equal(s.t, event, <-s.events)
	}
}

func (s *stage) expectSilence() {
	s.t.Helper()
	select {
	case event := <-s.events:
		s.t.Fatalf("unexpected %#v", event)
	case <-time.After(2 * maxDuration):
	}
}

// finish returns the rest of the turn's text, and its end.
func (s *stage) finish() (reply string, ended agent.Ended) {
	for {
		switch event := (<-s.events).(type) {
		case agent.Text:
			reply += event.Text
		case agent.Ended:
			return reply, event
		}
	}
}

func TestIsAlwaysReady(t *testing.T) {
	require.Equal(t, agent.Status{Ready: true, Version: "built-in"}, New(agent.Machine{}).Check(t.Context()))
}

func TestEchoesAPromptWithoutAScript(t *testing.T) {
	onStage(t, func(_ *testing.T, s *stage) {
		s.send("1", "this and/or\nthat /fail")
		s.expect(agent.Text{Text: "echo: this and/or\nthat /fail"}, agent.Ended{TurnID: "1"})
	})
}

func TestObeysTheFirstScriptHoweverItWasTyped(t *testing.T) {
	for _, text := range []string{"/sleep 2s", "\uFEFF/sleep 2s", "hello\r\n \t/SLEEP\t2S\r\n/fail", "/sleep 2s #7"} {
		got, err := parse(text)
		require.NoError(t, err)
		require.Equal(t, script{name: "/sleep", duration: 2 * time.Second}, got, "%q", text)
	}
}

func TestBadScriptGetsTheCauseAndTheListOfScripts(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	onStage(t, func(t *testing.T, s *stage) {
		for text, cause := range map[string]string{
			"/dance":              `no script called "/dance"`,
			"/" + long:            "no script called",
			"/sleep 5":            `"5" is not a duration`,
			"/limit -1s":          "not a duration",
			"/background 25h":     "not a duration",
			"/stream 1000001":     "not a number",
			"/stream 0":           "not a number",
			"/stream 5 soon":      "not a duration",
			"/permission " + long: "longer than",
		} {
			s.send("1", text)
			reply, ended := s.finish()
			require.Nil(t, ended.Fault)
			require.Contains(t, reply, cause)
			require.Contains(t, reply, usage)
			require.Less(t, len(reply), 2*len(usage))
		}
	})
}

func TestSleepTakesSteersAndAnswersWithThemInOrder(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		start := time.Now()
		s.send("1", "/sleep")
		s.steer("1", "first")
		s.steer("0", "for a turn that is over")
		s.expect(agent.ToolStarted{ID: "1", Name: "sleep", Summary: "sleep 5s"}, agent.SteerTaken{ID: "first"})
		time.Sleep(time.Second)
		s.steer("1", "second")
		s.expect(agent.SteerTaken{ID: "second"}, agent.ToolEnded{ID: "1"},
			agent.Text{Text: "Slept for 5s.\n\nfirst\n\nsecond"}, agent.Ended{TurnID: "1"})
		require.Equal(t, 5*time.Second, time.Since(start))
	})
}

func TestCompactIsSilentAndDropsSteers(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		start := time.Now()
		s.send("1", "/compact 1m")
		s.expect(agent.Compaction{Active: true})
		s.steer("1", "dropped")
		s.expect(agent.Compaction{}, agent.Text{Text: "Compacted for 1m0s."}, agent.Ended{TurnID: "1"})
		require.Equal(t, time.Minute, time.Since(start))

		s.send("2", "/sleep 0")
		reply, _ := s.finish()
		require.Equal(t, "Slept for 0s.", reply)
	})
}

func TestStreamSendsTimesAtItsPace(t *testing.T) {
	onStage(t, func(_ *testing.T, s *stage) {
		start := time.Now().UnixNano()
		s.send("1", "/stream 3 20ms")
		for i := range int64(3) {
			s.expect(agent.Text{Text: fmt.Sprintf("%d ", start+i*20_000_000)})
		}
		s.expect(agent.Ended{TurnID: "1"})
	})
}

func TestInterruptEndsOnlyTheNamedTurnAndAtOnce(t *testing.T) {
	for _, text := range []string{"/sleep 1h", "/stream 1000000 0", "/stream 9 1h", "/ask", "/plan", "/permission", "/compact 1h", "/hang"} {
		onStage(t, func(t *testing.T, s *stage) {
			start := time.Now()
			s.send("1", text)
			synctest.Wait()
			require.NoError(t, s.Interrupt(t.Context(), "1"))
			reply, ended := s.finish()
			require.Equal(t, agent.Ended{TurnID: "1"}, ended, text)
			require.LessOrEqual(t, len(strings.Fields(reply)), 1, text)
			require.Zero(t, time.Since(start), text)

			s.send("2", "/sleep 1s")
			require.NoError(t, s.Interrupt(t.Context(), "1"))
			reply, _ = s.finish()
			require.Equal(t, "Slept for 1s.", reply)
		})
	}
}

func TestCardsAreAnsweredWithWhatTheUserSaid(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		replyTo := func(text string, answer turn.Answer) string {
			s.answers <- answer
			s.send("1", text)
			reply, _ := s.finish()
			return reply
		}
		require.Equal(t, "I was told: north", replyTo("/ask", turn.Answer{Verdict: turn.Answered, Selections: [][]string{{"north"}}}))
		require.Equal(t, turn.CardQuestion, s.asked.Kind)
		require.Equal(t, "I was told: Nobody answered.", replyTo("/ask", turn.Answer{Verdict: turn.Unanswered, Text: "Nobody answered."}))

		require.Equal(t, "The permission was allowed.", replyTo("/permission make  TEST", turn.Answer{Verdict: turn.Allowed}))
		require.Equal(t, &turn.Permission{Tool: "shell", Effect: turn.EffectOther, Command: "make  TEST"}, s.asked.Permission)

		require.Equal(t, "The plan was denied. Too far.", replyTo("/plan", turn.Answer{Verdict: turn.Denied, Text: "Too far."}))
		require.Equal(t, turn.CardPlan, s.asked.Kind)
	})
}

func TestFailReportsAFaultAndNothingElse(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.send("1", "/fail")
		require.Equal(t, turn.CodeAgentError, (<-s.events).(agent.Ended).Fault.Code)
	})
}

func TestCrashIsTheLastEvent(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.send("1", "/background")
		s.finish()
		s.send("2", "/crash")
		s.expect(agent.Died{Err: errCrashed})
		s.expectSilence()
		require.ErrorIs(t, s.Probe(t.Context()), errCrashed)
		require.ErrorIs(t, s.Prompt(t.Context(), agent.Prompt{}), errCrashed)
	})
}

func TestHangStaysSilentButAnswersAProbe(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.send("1", "/hang")
		s.expect(agent.ModelRequest{Open: true})
		s.expectSilence()
		require.NoError(t, s.Probe(t.Context()))
		s.Close()
		s.expectSilence()
	})
}

func TestLimitIsHitOncePerMessageAcrossLaunches(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		attempt := func(message string) *turn.Fault {
			s.send(message, "/limit 1m")
			_, ended := s.finish()
			return ended.Fault
		}
		fault := attempt("a")
		require.Equal(t, turn.CodeUsageLimit, fault.Code)
		require.Equal(t, time.Minute, time.Until(fault.Until))
		require.Nil(t, attempt("a"))
		require.NotNil(t, attempt("b"))

		s.Close()
		s.launch()
		require.Nil(t, attempt("a"))
		require.Nil(t, attempt("b"))

		for i := range maxLimited {
			require.NotNil(t, attempt(fmt.Sprint("m", i)))
		}
		require.Len(t, strings.Fields(s.handle), maxLimited)

		s.rememberErr = errors.New("store is down")
		require.Equal(t, turn.CodeAgentError, attempt("c").Code)
	})
}

func TestBackgroundTaskContinuesAfterTheRunningTurn(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.send("1", "/background 5s")
		task := (<-s.events).(agent.TaskStarted)
		s.finish()
		s.send("2", "/compact 10s")
		s.expect(agent.Compaction{Active: true}, agent.TaskEnded{ID: task.ID, Status: turn.TaskCompleted},
			agent.Compaction{}, agent.Text{Text: "Compacted for 10s."}, agent.Ended{TurnID: "2"})

		continued := (<-s.events).(agent.Continued)
		require.NotEmpty(t, continued.TurnID)
		s.send("3", "meanwhile")
		s.expect(agent.Text{Text: "The background task of 5s has finished."}, agent.Ended{TurnID: continued.TurnID},
			agent.Text{Text: "echo: meanwhile"}, agent.Ended{TurnID: "3"})
	})
}

func TestStoppedTaskHasNoContinuation(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.send("1", "/background 5s")
		task := (<-s.events).(agent.TaskStarted)
		s.finish()
		require.NoError(t, s.StopTask(t.Context(), task.ID))
		s.expect(agent.TaskEnded{ID: task.ID, Status: turn.TaskStopped})
		s.expectSilence()
	})
}
