package server_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestAContinuationThatCrossesAPromptIsATurnOfItsOwn(t *testing.T) {
	const own = "own"
	for name, rest := range map[string]func(a *puppet, prompt call) call{
		"the agent keeps the prompt": func(a *puppet, prompt call) call {
			a.do(agent.Ended{TurnID: own})
			return prompt
		},
		"the agent gives it back": func(a *puppet, prompt call) call {
			a.do(agent.Withdrawn{ID: prompt.ID}, agent.Ended{TurnID: own})
			return a.expect("prompt")
		},
		"it gives it back after the continuation": func(a *puppet, prompt call) call {
			a.do(agent.Ended{TurnID: own}, agent.Withdrawn{ID: prompt.ID})
			return a.expect("prompt")
		},
	} {
		t.Run(name, func(t *testing.T) {
			rt.Virtual(t, func(t *testing.T, w *rt.World) {
				agents := usePuppets(t, w, "claude")
				c := w.Serve().Create(rt.JSON{"provider": "claude", "mode": "ask"})
				message, a := c.Send("work"), agents.next()
				prompt := a.expect("prompt")
				a.do(agent.Continued{TurnID: own}, agent.Text{Text: "The build passed."}, agent.ToolStarted{ID: "t", Name: "Read"}, spent(5))
				assert.Equal(t, prompt.ID, a.expect("withdraw").argument)
				assert.Equal(t, turn.Queued, c.Reread(message).State)

				again := rest(a, prompt)
				assert.Equal(t, []string{prompt.Preamble, "work"}, []string{again.Preamble, again.Text})
				a.answer(again, "And your answer.")
				a.expectNothing()
				message = c.Reach(message, turn.Done)
				assert.Equal(t, []any{"And your answer.", 1, 0, turn.Usage{}}, []any{message.Reply, message.Attempts, message.ActivityCount, message.Usage})
				continuation := c.Transcript()[1]
				assert.Equal(t, []any{turn.Done, "The build passed.", 1, spent(5).Usage},
					[]any{continuation.State, continuation.Reply, continuation.ActivityCount, continuation.Usage})
			})
		})
	}
}

func spent(tokens int64) agent.Spent { return agent.Spent{Usage: turn.Usage{InputTokens: &tokens}} }

var subagentCommand = turn.Request{Kind: command.Kind, Permission: command.Permission, Subagent: "Review the tests"}

// withSubagent returns a conversation whose first turn has ended and has left a subagent at work.
func withSubagent(t *testing.T, w *rt.World) (*rt.Conversation, turn.Message, *puppet) {
	t.Helper()
	c, message, a, prompt := puppetTurn(t, w, "claude")
	a.do(agent.ToolStarted{ID: "agent", Name: "Agent"}, agent.TaskStarted{ID: "task"}, agent.ToolEnded{ID: "agent"})
	a.answer(prompt, "It is on its way.")
	return c, c.Reach(message, turn.Done), a
}

func lastMessage(c *rt.Conversation) turn.Message {
	transcript := c.Transcript()
	return transcript[len(transcript)-1]
}

func TestASubagentThatAsksBetweenTurnsGetsACard(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a := withSubagent(t, w)
		answer := a.ask(subagentCommand)
		holder := lastMessage(c)
		require.Equal(t, turn.Waiting, holder.State)
		assert.Equal(t, subagentCommand, holder.Card.Request)
		next := c.Send("next")
		time.Sleep(15 * time.Minute)
		a.expectNothing()

		c.Answer(holder, rt.JSON{"allow": true, "remember": true})
		assert.Equal(t, turn.Allowed, receive(t, answer).Verdict)
		c.Reach(holder, turn.Done)
		a.answer(a.expect("prompt"), "Fine.")
		c.Reach(next, turn.Done)

		assert.Equal(t, turn.Allowed, receive(t, a.ask(subagentCommand)).Verdict)
		assert.Len(t, c.Transcript(), 3, "what needs no card needs no turn")
	})
}

func TestASubagentsRequestOutlastsTheTurnDuringWhichItCame(t *testing.T) {
	for want, stop := range map[turn.MessageState]bool{turn.Done: false, turn.Stopped: true} {
		rt.Virtual(t, func(t *testing.T, w *rt.World) {
			c, _, a := withSubagent(t, w)
			second := c.Send("second")
			prompt := a.expect("prompt")
			answer := a.ask(subagentCommand)
			if stop {
				go c.Do(http.MethodPost, c.Path+"/messages/"+second.ID+"/stop", nil)
				a.expect("interrupt")
			}
			a.answer(prompt, "Mine is done.")
			assert.Equal(t, want, c.Reread(second).State)
			assert.Empty(t, answer)

			c.Answer(lastMessage(c), rt.JSON{"allow": true})
			assert.Equal(t, turn.Allowed, receive(t, answer).Verdict)
		})
	}
}

func TestATurnForCardsEndsWhenItsRequestDoesAndBecomesAContinuationThatBegins(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a := withSubagent(t, w)
		ctx, withdraw := context.WithCancel(t.Context())
		go a.Ask(ctx, subagentCommand)
		synctest.Wait()
		withdraw()
		c.Reach(lastMessage(c), turn.Done)

		answer := a.ask(subagentCommand)
		assert.Equal(t, turn.Stopped, c.Act("stop", lastMessage(c)).State)
		assert.Equal(t, turn.Withdrawn, receive(t, answer).Verdict)
		a.expectNothing()

		answer = a.ask(subagentCommand)
		holder := lastMessage(c)
		a.do(agent.Continued{TurnID: "own"}, agent.Text{Text: "Another task ended."})
		c.Answer(holder, rt.JSON{"allow": false})
		assert.Equal(t, turn.Denied, receive(t, answer).Verdict)
		assert.True(t, c.Get().Busy)
		a.do(agent.Ended{TurnID: "own"})
		assert.Equal(t, "Another task ended.", c.Reach(holder, turn.Done).Reply)
	})
}

func TestASubagentsWorkIsListedUnderItsCallAndNotInALaterTurn(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, first, a := withSubagent(t, w)
		a.do(agent.Thinking{Text: "Tests ", Parent: "agent"}, agent.Thinking{Text: "first.", Parent: "agent"})
		second := c.Send("second")
		prompt := a.expect("prompt")
		a.do(
			agent.Thinking{Text: "My own thought."}, agent.Text{Text: "One "},
			agent.ToolStarted{ID: "inner", Name: "Agent", Parent: "agent"}, agent.ToolStarted{ID: "test", Name: "Bash", Parent: "inner"},
			agent.Spent{Usage: spent(7).Usage, Parent: "inner"}, spent(3),
		)
		a.answer(prompt, "paragraph.")
		a.do(agent.ToolEnded{ID: "test", Output: "ok"})

		var steps [][]any
		for _, step := range c.Activity(first)[1:] {
			steps = append(steps, []any{*step.Parent, step.Kind, step.Status, step.Output})
		}
		assert.Equal(t, [][]any{{0, "thinking", "", "Tests first."}, {0, "tool", "running", ""}, {2, "tool", "done", "ok"}}, steps)
		assert.Equal(t, spent(7).Usage, c.Reread(first).Usage)
		second = c.Reach(second, turn.Done)
		assert.Equal(t, []any{"One paragraph.", 1, spent(3).Usage}, []any{second.Reply, second.ActivityCount, second.Usage})
		assert.Equal(t, http.StatusOK, c.Do(http.MethodGet, "/v1/export", nil).Status)
	})
}

func TestAnAgentThatAsksDuringAnEarlyLaunchGetsACard(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents := usePuppets(t, w, "claude")
		agents.launch = func(_ context.Context, host agent.Host) (bool, error) {
			go host.Ask(t.Context(), command)
			time.Sleep(time.Second)
			return false, nil
		}
		relay := w.Serve()
		time.Sleep(time.Minute)
		c := relay.Create(rt.JSON{"provider": "claude"})
		agents.next()
		time.Sleep(time.Minute)
		assert.True(t, c.Get().Waiting)
	})
}

func TestAMessageWhoseAgentsAllDieInContinuationsSpendsItsAttempts(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents := usePuppets(t, w, "claude")
		c := w.Serve().Create(rt.JSON{"provider": "claude"})
		message := c.Send("work")
		for range 5 {
			a := agents.next()
			a.expect("prompt")
			a.do(agent.Continued{TurnID: "own"}, agent.Died{Err: errors.New("crash")})
		}
		assert.Regexp(t, "^The agent died: crash", c.Reach(message, turn.Failed).Failure.Note)
	})
}

func TestAPromptThatIsGivenBackLateIsNotRunAgainstTheUsersWish(t *testing.T) {
	for want, act := range map[turn.MessageState]func(c *rt.Conversation, message turn.Message, a *puppet){
		turn.Stopped: func(c *rt.Conversation, message turn.Message, a *puppet) {
			a.do(agent.Ended{TurnID: "own"})
			go c.Do(http.MethodPost, c.Path+"/messages/"+message.ID+"/stop", nil)
			a.expect("interrupt")
		},
		turn.Queued: func(c *rt.Conversation, _ turn.Message, a *puppet) {
			c.Update(rt.JSON{"paused": true})
			a.do(agent.Ended{TurnID: "own"})
		},
	} {
		rt.Virtual(t, func(t *testing.T, w *rt.World) {
			c, message, a, prompt := puppetTurn(t, w, "claude")
			a.do(agent.Continued{TurnID: "own"}, agent.Text{Text: "Built."})
			a.expect("withdraw")
			act(c, message, a)
			a.do(agent.Withdrawn{ID: prompt.ID})
			a.expectNothing()
			assert.Equal(t, want, c.Reread(message).State)
		})
	}
}

func TestAnInterruptRunsNextThoughASubagentAsks(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a := withSubagent(t, w)
		c.Send("second")
		prompt := a.expect("prompt")
		a.ask(subagentCommand)
		urgent := rt.Call[turn.Message](c.Client, http.MethodPost, c.Path+"/messages", rt.JSON{"text": "urgent", "delivery": "interrupt"})
		a.expect("interrupt")
		a.do(agent.Ended{TurnID: prompt.ID})
		assert.Equal(t, "urgent", a.expect("prompt").Text)
		assert.Equal(t, subagentCommand, c.Reach(urgent, turn.Waiting).Card.Request)
	})
}

func TestASubagentThatKeepsAskingMeetsTheBackgroundTimeout(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_BACKGROUND_TIMEOUT"] = "5m"
		c, _, a := withSubagent(t, w)
		c.Update(rt.JSON{"card_timeout_seconds": 0})
		for range 3 {
			receive(t, a.ask(subagentCommand))
			time.Sleep(2 * time.Minute)
		}
		assert.Equal(t, turn.TaskTimedOut, c.Get().Tasks[0].Status)
	})
}
