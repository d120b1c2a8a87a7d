package server_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/oar-relay/oar/functions"
	"github.com/oar-relay/oar/internal/agent"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

const janitorInterval = 15 * time.Second

// assertAbout checks that a limit was enforced neither early nor later than the next janitor's pass.
func assertAbout(t *testing.T, limit time.Duration, since time.Time) {
	t.Helper()
	assert.WithinRange(t, time.Now(), since.Add(limit), since.Add(limit+janitorInterval))
}

func TestASilentClaudeIsOnlyLoggedUntilTheMaxTurnDuration(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents := usePuppets(t, w, "claude")
		relay := w.Serve()
		c := relay.Create(rt.JSON{"provider": "claude"})
		message := c.Send("work")
		a := agents.next()
		a.expect("prompt")
		time.Sleep(10*time.Minute - time.Second)
		assert.NotContains(t, relay.Log(), "silent")

		message = c.Await(message, requeued)
		assertAbout(t, time.Hour, message.StartedAt)
		assert.Equal(t, 1, strings.Count(relay.Log(), "the agent is silent"))
		assert.Equal(t, turn.CauseStuck, message.Retry.Cause)
		a.expect("interrupt")
		assert.True(t, a.isClosed())
	})
}

func TestBothSettingsApplyToWhatIsAlreadyRunning(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		api := w.API()
		w.Worker()
		long, background := api.Create(nil), api.Create(nil)
		start := time.Now()
		message := long.Send("/sleep 20m")
		background.Send("/background 1h")
		time.Sleep(time.Minute)
		assert.Equal(t, functions.Settings{MaxTurnMinutes: 60, BackgroundTimeoutMinutes: 240}, rt.Call[functions.Settings](api.Client, http.MethodGet, "/v1/settings", nil))
		rt.Call[functions.Settings](api.Client, http.MethodPatch, "/v1/settings", rt.JSON{"max_turn_minutes": 5})
		changed := rt.Call[functions.Settings](api.Client, http.MethodPatch, "/v1/settings", rt.JSON{"background_timeout_minutes": 10})
		assert.Equal(t, functions.Settings{MaxTurnMinutes: 5, BackgroundTimeoutMinutes: 10}, changed)

		long.Await(message, requeued)
		assertAbout(t, 5*time.Minute, start)
		background.Until("the task times out", func() bool { return background.Get().Tasks[0].Status == turn.TaskTimedOut })
		assertAbout(t, 10*time.Minute, start)
		assert.Len(t, background.Transcript(), 1, "a stopped task has no continuation")
	})
}

func TestSilenceEndsATurnByItsPhase(t *testing.T) {
	for name, want := range map[string]struct {
		provider string
		event    agent.Event
		window   time.Duration
		note     string
	}{
		"idle": {"copilot", agent.Alive{}, 120 * time.Second, "System note: the Copilot runtime sent nothing for 120s, so the relay ended the turn."},
		"model": {
			"openai",
			agent.ModelRequest{Open: true},
			300 * time.Second,
			"System note: the Copilot runtime sent nothing for 300s while a model request was running, so the relay ended the turn.",
		},
		"tool":          {"copilot", agent.ToolStarted{ID: "t", Name: "build"}, 30 * time.Minute, "for 1800s while a tool was running (build), so"},
		"no idle phase": {"cursor", agent.Alive{}, 300 * time.Second, "the Cursor runtime sent nothing for 300s while a model request was running"},
	} {
		t.Run(name, func(t *testing.T) {
			rt.Virtual(t, func(t *testing.T, w *rt.World) {
				c, message, a, _ := puppetTurn(t, w, want.provider)
				time.Sleep(time.Minute)
				a.do(want.event)
				start := time.Now()
				message = c.Reach(message, turn.Failed)
				assert.Equal(t, want.window, time.Since(start))
				assert.Contains(t, message.Failure.Note, want.note)
				assert.True(t, a.isClosed())
			})
		})
	}
}

func TestARuntimeThatDoesNotAnswerItsProbeEndsTheTurn(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, _ := puppetTurn(t, w, "copilot")
		a.do(agent.ToolStarted{ID: "t", Name: "build"})
		close(a.frozen)
		message = c.Reach(message, turn.Failed)
		assert.Equal(t, 125*time.Second, message.FinishedAt.Sub(message.StartedAt))
		assert.Contains(t, message.Failure.Note, "the Copilot runtime stopped answering (nothing for 120s, no reply when asked), so the relay ended the turn.")
	})
}

func TestALongSilentCompactionIsLeftAloneAndHoldsSteers(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, prompt := puppetTurn(t, w, "copilot")
		a.do(agent.Compaction{Active: true})
		assert.Equal(t, turn.SendQueue, c.Get().SendMode)
		c.Send("held")
		time.Sleep(12 * time.Minute)
		a.expectNothing()
		a.do(agent.Compaction{})
		a.do(agent.SteerTaken{ID: a.expect("steer").ID})
		a.answer(prompt, "done")
		assert.Equal(t, 1, c.Reach(message, turn.Done).Attempts)
	})
}

func TestACardStopsEveryWatchAndItsTimeoutGrantsNothing(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_CARD_TIMEOUT"], w.Env["OAR_MAX_TURN_DURATION"] = "12m", "5m"
		c, message, a, prompt := puppetTurn(t, w, "copilot")
		start := time.Now()
		answer := <-a.ask(command)
		assertAbout(t, 12*time.Minute, start)
		assert.Equal(t, turn.Unanswered, answer.Verdict)
		a.answer(prompt, "went on")
		assert.Equal(t, 1, c.Reach(message, turn.Done).Attempts)
	})
}

func TestABackgroundTaskEndsWithAContinuationReply(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c := w.Serve().Create(nil)
		c.Reach(c.Send("/background 40m"), turn.Done) // longer than an idle agent is kept
		assert.False(t, c.Get().Busy)
		c.Until("the continuation is done", func() bool { return c.Get().Totals.Turns == 2 })

		continuation := c.Transcript()[1]
		assert.True(t, continuation.Continuation)
		assert.NotEmpty(t, continuation.Reply)
		assert.Equal(t, turn.TaskCompleted, c.Get().Tasks[0].Status)
	})
}

func TestAContinuationThatIsCutOffIsDroppedAndItsTasksAreLost(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a, prompt := puppetTurn(t, w, "claude")
		a.do(agent.TaskStarted{ID: "b1", Description: "watch"})
		a.answer(prompt, "started")
		a.do(agent.Continued{TurnID: "own"}, agent.Text{Text: "it is"}, agent.Died{})
		time.Sleep(time.Minute)

		continuation := c.Transcript()[1]
		assert.True(t, continuation.Dropped && continuation.Final())
		assert.Equal(t, turn.TaskLost, c.Get().Tasks[0].Status)
		assert.Empty(t, w.Drivers["claude"].(*puppets).launched)
	})
}

func TestATaskThatWillNotStopGoesWithItsAgent(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a, prompt := puppetTurn(t, w, "claude")
		a.do(agent.TaskStarted{ID: "b1"})
		a.answer(prompt, "started")
		rt.Call[turn.Conversation](c.Client, http.MethodPost, c.Path+"/tasks/b1/stop", nil)
		assert.Equal(t, "b1", a.expect("stop task").argument)
		time.Sleep(5 * time.Second)
		assert.True(t, a.isClosed())
		assert.Equal(t, turn.TaskStopped, c.Get().Tasks[0].Status)
	})
}
