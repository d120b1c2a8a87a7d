package server_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/oar-relay/oar/internal/agent"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestASteerIsFoldedInThroughAnotherProcess(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		api := w.API()
		w.Worker()
		c := api.Create(nil)
		message := c.Reach(c.Send("/sleep 1m"), turn.Running)
		assert.Equal(t, turn.SendSteer, c.Get().SendMode)
		steer := c.Reach(c.Send("also this"), turn.Steered)
		assert.Equal(t, message.StartedAt, time.Now().UTC(), "no heartbeat was needed")

		refused := c.Do(http.MethodPost, c.Path+"/messages/"+steer.ID+"/cancel", nil)
		assert.Equal(t, "Message is already being processed. Use Stop on the thinking bubble instead.", refused.Detail())
		assert.Contains(t, c.Reach(message, turn.Done).Reply, "also this")
		steer = c.Reread(steer)
		assert.True(t, steer.Final() && steer.SteeredInto == message.ID)
	})
}

func TestASteerThatTheAgentDidNotTakeIsTheNextTurn(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a, prompt := puppetTurn(t, w, "claude")
		c.Queue("older, but queued")
		c.Send("late steer")
		offered := a.expect("steer")
		time.Sleep(25 * time.Second) // heartbeats make the worker reread
		a.expectNothing()
		a.answer(prompt, "done")

		next := a.expect("prompt")
		assert.Equal(t, "late steer", next.Text)
		assert.NotEqual(t, offered.ID, next.ID)
	})
}

func TestSteersThatTheAgentHasBegunAreAdoptedAndNotSentAgain(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, prompt := puppetTurn(t, w, "claude")
		first, second := c.Send("one"), c.Send("two")
		one, two := a.expect("steer"), a.expect("steer")
		a.do(agent.Text{Text: "first reply"}, agent.Ended{TurnID: prompt.ID, Begun: []string{one.ID, two.ID}})
		a.answer(one, "to both")

		a.expectNothing()
		assert.Equal(t, "first reply", c.Reread(message).Reply)
		assert.Equal(t, "to both", c.Reach(first, turn.Done).Reply)
		assert.Equal(t, first.ID, c.Reach(second, turn.Steered).SteeredInto)
	})
}

func TestASteerWhoseFateACrashHidesFailsAndCanBeResentOnce(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a, _ := puppetTurn(t, w, "claude")
		steer := c.Send("also this")
		a.expect("steer")
		a.do(agent.Died{})

		assert.Contains(t, c.Reach(steer, turn.Failed).Failure.Note, "Steered into the turn above, which failed — not answered.")
		again := c.Act("resend", steer)
		assert.Equal(t, again.ID, c.Reread(steer).ResentAs)
		assert.Equal(t, http.StatusConflict, c.Do(http.MethodPost, c.Path+"/messages/"+steer.ID+"/resend", nil).Status)
	})
}

func TestMessagesSentWhileACardIsOpenReachTheAgentInOrder(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, _ := puppetTurn(t, w, "claude")
		answer := a.ask(question)
		assert.Equal(t, turn.SendQueue, c.Get().SendMode)
		c.Send("A")
		c.Send("B")
		a.expectNothing()

		c.Answer(c.Reread(message), rt.JSON{"text": "that one"})
		assert.Equal(t, "that one", (<-answer).Text)
		assert.Len(t, a.calls, 2, "the steers come before the answer, in time to be folded in")
		assert.Equal(t, []string{"A", "B"}, []string{a.expect("steer").Text, a.expect("steer").Text})
	})
}

func TestCopilotsAdapterGetsASteerBeforeItsToolEnds(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a, _ := puppetTurn(t, w, "copilot")
		a.do(agent.ToolStarted{ID: "t", Name: "bash"})
		assert.Equal(t, turn.SendQueue, c.Get().SendMode)
		c.Send("held")
		assert.Equal(t, "held", a.expect("steer").Text)
	})
}

func TestACardSurvivesAnAPIRestartAndTheFirstAnswerWins(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		api := w.API()
		w.Worker()
		c := api.Create(nil)
		message := c.Reach(c.Send("/ask"), turn.Waiting)
		api.Stop(0)

		c = w.API().Conversation(c.ID)
		assert.Equal(t, message.Card, c.Reread(message).Card)
		c.Answer(message, rt.JSON{"text": "first"})
		assert.Equal(t, http.StatusConflict, c.Do(http.MethodPost, c.Path+"/cards/"+message.Card.ID+"/answer", rt.JSON{"text": "second"}).Status)
		message = c.Reach(message, turn.Done)
		assert.Contains(t, message.Reply, "first")
		assert.Equal(t, "first", message.Cards[0].Answer.Text)
		assert.Equal(t, 1, message.Attempts)
	})
}

func TestStopWithACardOpenClosesItAndShowsTheTasksFate(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, prompt := puppetTurn(t, w, "claude")
		a.do(agent.TaskStarted{ID: "shell"}, agent.TaskStarted{ID: "subagent"})
		answer := a.ask(command)
		go func() {
			a.expect("interrupt")
			a.Emit(agent.TaskEnded{ID: "subagent", Status: turn.TaskStopped})
			a.Emit(agent.Ended{TurnID: prompt.ID})
		}()
		message = c.Act("stop", message)

		assert.Equal(t, turn.Withdrawn, (<-answer).Verdict)
		assert.Nil(t, message.Card)
		tasks := c.Get().Tasks
		assert.Equal(t, []turn.TaskStatus{turn.TaskRunning, turn.TaskStopped}, []turn.TaskStatus{tasks[0].Status, tasks[1].Status})
	})
}

func TestAChangeOfModeReachesTheRunningTurnAndItsCard(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a, prompt := puppetTurn(t, w, "claude")
		answer := a.ask(command)
		c.Update(rt.JSON{"mode": "autopilot"})
		assert.Equal(t, turn.Allowed, (<-answer).Verdict)
		assert.Equal(t, "autopilot", a.expect("mode").argument)

		a.answer(prompt, "done")
		c.Send("next")
		assert.Contains(t, a.expect("prompt").Preamble, "autopilot mode")
	})
}

func TestARequestBetweenTurnsIsAllowedOnlyByTheModeOrAGrant(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, prompt := puppetTurn(t, w, "claude")
		a.ask(command)
		c.Answer(c.Reread(message), rt.JSON{"allow": true, "remember": true})
		a.answer(prompt, "done")
		assert.Equal(t, turn.Allowed, (<-a.ask(command)).Verdict)

		rt.Call[turn.Conversation](c.Client, http.MethodDelete, c.Path+"/grants/"+c.Get().Grants[0].ID, nil)
		assert.Equal(t, turn.Unanswered, (<-a.ask(command)).Verdict)
	})
}
