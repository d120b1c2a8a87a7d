package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// steer sends a message and returns once it has been handed to the running turn.
func steer(c *relaytest.Conversation, text string) turn.Message {
	return c.Await(c.Send(text), func(m turn.Message) bool { return m.Offered || m.State != turn.Queued })
}

func TestASteerIsFoldedIntoTheTurnAfterAToolCall(t *testing.T) {
	steered := make(chan struct{})
	r := start(t, play{
		"Row on.":    {{Text: []string{"Rowing."}, Hold: steered, Calls: bash(awaiting("go")).Calls}},
		"Turn left!": {mockmodel.Say("Turned.")},
	})
	c := r.open(turn.ModeAutopilot)
	host := awaitReply(c, c.Send("Row on."), "Rowing.")
	assert.Equal(t, turn.SendSteer, c.Get().SendMode)
	left := steer(c, "Turn left!")
	close(steered)
	c.AwaitTool(host)
	put(t, r.path("go"), "")

	assert.Equal(t, "Rowing.\n\nTurned.", c.Reach(host, turn.Done).Reply)
	assert.Equal(t, host.ID, c.Reach(left, turn.Steered).SteeredInto)
	assert.Equal(t, 1, c.Get().Totals.Turns)
	assert.Equal(t, 1, strings.Count(r.lastRequest().Text, "Turn left!"))
}

func TestASteerThatComesDuringTheLastWordsIsTheNextTurn(t *testing.T) {
	steered := make(chan struct{})
	r := start(t, play{"Talk on.": {{Text: []string{"Talking."}, Hold: steered}}, "Turn left!": {mockmodel.Say("Turned.")}})
	c := r.open(turn.ModeAgent)
	host := awaitReply(c, c.Send("Talk on."), "Talking.")
	left := steer(c, "Turn left!")
	close(steered)

	assert.Equal(t, "Talking.", c.Reach(host, turn.Done).Reply)
	assert.Equal(t, "Turned.", c.Reach(left, turn.Done).Reply)
	assert.Equal(t, 1, strings.Count(r.lastRequest().Text, "Turn left!"))
}

func TestMessagesSentWhileACardIsOpenReachTheAgentInOrder(t *testing.T) {
	r := start(t, play{"Set sail.": {whereTo}, "Message B.": {mockmodel.Say("Got both.")}})
	c := r.open(turn.ModeAgent)
	host := c.Reach(c.Send("Set sail."), turn.Waiting)
	assert.Equal(t, turn.SendQueue, c.Get().SendMode)
	a, b := c.Send("Message A."), c.Send("Message B.")
	assert.Equal(t, []string{"steer", "steer"}, []string{a.WaitsFor, b.WaitsFor})
	c.Answer(host, object{"text": "Port"})

	assert.Equal(t, "Got both.", c.Reach(host, turn.Done).Reply)
	assert.Equal(t, host.ID, c.Reach(a, turn.Steered).SteeredInto)
	assert.Equal(t, host.ID, c.Reach(b, turn.Steered).SteeredInto)
	heard := r.lastRequest().Text
	assert.Regexp(t, `(?s)Message A\..*Message B\.`, heard)
	assert.Equal(t, 1, strings.Count(heard, "Message A."))
	assert.Equal(t, 1, strings.Count(heard, "Message B."))
}

func TestAMessageSentWhileCopilotRunsAToolGoesIntoTheTurnWhenItEnds(t *testing.T) {
	r := prepare(t, copilot, play{"Row on.": {copilot.shell(awaiting("go"))}, "Turn left!": {mockmodel.Say("Turned.")}}.Script).serve()
	c := r.open(turn.ModeAutopilot)
	host := c.Send("Row on.")
	c.AwaitTool(host)
	assert.Equal(t, turn.SendQueue, c.Get().SendMode)
	left := steer(c, "Turn left!")
	put(t, r.path("go"), "")

	assert.Equal(t, "Turned.", c.Reach(host, turn.Done).Reply)
	assert.Equal(t, host.ID, c.Reach(left, turn.Steered).SteeredInto)
	assert.Empty(t, c.Get().Tasks, "the command was pushed into the background")
}

func TestStopEndsAShellCommandAndKeepsTheReplyAndTheQueue(t *testing.T) {
	r := start(t, play{dig: {{Text: []string{"Digging."}, Calls: bash(forever).Calls}}, "Then rest.": {mockmodel.Say("Resting.")}})
	c := r.open(turn.ModeAutopilot)
	message, next := c.Queue(dig), c.Queue("Then rest.")
	r.awaitForever(1)
	c.Act("stop", message)

	assert.Equal(t, "Digging.", c.Reach(message, turn.Stopped).Reply)
	r.awaitForever(0)
	assert.Equal(t, "Resting.", c.Reach(next, turn.Done).Reply)
	assert.Contains(t, r.lastRequest().Text, dig)
}

func TestACompactionShowsAndHoldsSteersBack(t *testing.T) {
	summed := make(chan struct{})
	r := start(t, play{
		rememberThis:         {mockmodel.Say("Noted.")},
		"<summary>\n1. Prim": {{Wait: summed, Text: []string{"<summary>The gist so far.</summary>"}}},
		"Row on.":            {mockmodel.Say("Rowing.")},
	})
	c := r.open(turn.ModeAgent)
	say(c, rememberThis)
	compact := c.Send("/compact")
	c.Until("the compaction shows", func() bool {
		return slices.ContainsFunc(c.Activity(compact), func(a turn.Activity) bool { return a.Summary == "Compacting the conversation." })
	})
	assert.Equal(t, turn.SendQueue, c.Get().SendMode)
	next := c.Send("Row on.")
	require.False(t, c.Reread(next).Offered)
	close(summed)

	assert.Empty(t, c.Reach(compact, turn.Done).Reply)
	assert.Equal(t, "Rowing.", c.Reach(next, turn.Done).Reply)
	assert.Contains(t, r.lastRequest().Text, "The gist so far.")
}

func TestASteerWhoseTurnIsStoppedIsNotAnsweredUntilItIsResent(t *testing.T) {
	r := start(t, play{"Row on.": {whereTo}, "Turn left!": {{Text: []string{"Turning."}, Hold: mockmodel.Forever}}})
	c := r.open(turn.ModeAgent)
	host := c.Reach(c.Send("Row on."), turn.Waiting)
	left := c.Send("Turn left!")
	c.Answer(host, object{"text": "Port"})
	c.Act("stop", awaitReply(c, host, "Turning."))

	left = c.Reach(left, turn.Failed)
	assert.Contains(t, left.Failure.Note, "Stopped with the turn — not answered.")
	assert.Equal(t, []string{"Resend"}, buttons(left))
	resent := awaitReply(c, c.Act("resend", left), "Turning.")
	assert.Equal(t, resent.ID, c.Reread(left).ResentAs)
}
