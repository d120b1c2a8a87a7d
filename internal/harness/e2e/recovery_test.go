package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	rememberThis = "The password is oarlock."
	dig          = "Dig until told otherwise."
)

// digging runs a command that never ends, unless the model is told that it was cut off.
func digging(request mockmodel.Request) mockmodel.Reply {
	switch {
	case request.Prompt != dig:
		return mockmodel.Say(defaultReply)
	case strings.Contains(request.Text, cutOff):
		return mockmodel.Say("Picked it up.")
	}
	return bash("setsid " + forever + " & " + forever)
}

// beginDigging leaves a conversation with one turn done, and the next in a command with a detached child.
func (r *rig) beginDigging() (*relaytest.Conversation, turn.Message) {
	r.t.Helper()
	c := r.open(turn.ModeAutopilot)
	say(c, rememberThis)
	message := c.Queue(dig)
	c.AwaitTool(message)
	r.awaitForever(2)
	return c, message
}

// assertResumed checks that the model last got the history from the agent's own session.
func (r *rig) assertResumed() {
	r.t.Helper()
	request := r.lastRequest()
	assert.Contains(r.t, request.Text, rememberThis)
	assert.NotContains(r.t, request.Text, sessionLost)
}

func (r *rig) assertRetriedAfterADeath(c *relaytest.Conversation, message turn.Message) {
	r.t.Helper()
	message = c.Reach(message, turn.Done)
	assert.Equal(r.t, "Picked it up.", message.Reply)
	assert.Equal(r.t, 2, message.Attempts)
	require.Len(r.t, message.Earlier, 1)
	assert.Equal(r.t, turn.CauseWorkerDied, message.Earlier[0].Cause)
	assert.NotEqual(r.t, "running", c.Activity(message)[0].Status)
	assert.Empty(r.t, r.processes(forever))
	r.assertResumed()
}

func TestAConversationResumesAfterARestart(t *testing.T) {
	r := start(t, play{})
	c := r.open(turn.ModeAgent)
	first := say(c, rememberThis)
	r.shutDown()
	assert.Empty(t, r.processes(""))

	c = r.serve().Conversation(c.ID)
	assert.Equal(t, []turn.Message{first}, c.Transcript())
	say(c, "What was the password?")
	r.assertResumed()
}

func TestKillingOarMidCommandLeavesNoProcessAndLosesNoMessage(t *testing.T) {
	r := prepare(t, claudeAPI, digging).serve()
	c, cut := r.beginDigging()
	queued := c.Queue("And then rest.")
	r.Kill()
	r.awaitOnly()

	c = r.serve().Conversation(c.ID)
	c.Reach(queued, turn.Done)
	r.assertRetriedAfterADeath(c, cut)
	assertRanInOrder(t, c.Transcript())
}

func TestANewWorkerTakesOverFromOneThatWasKilledMidCommand(t *testing.T) {
	r := prepare(t, claudeAPI, digging)
	worker := r.serveOnRedis()
	c, cut := r.beginDigging()
	worker.Kill()
	r.awaitOnly(r.PID())

	r.host.Start("worker")
	r.assertRetriedAfterADeath(c, cut)
}

func TestAnAgentKilledMidToolIsResumedWithItsHistory(t *testing.T) {
	r := prepare(t, claudeAPI, digging).serve()
	c, cut := r.beginDigging()
	r.agent().Kill()
	r.assertRetriedAfterADeath(c, cut)
}

func TestKillSessionEndsTheAgentAndItsChildrenAndKeepsTheHistory(t *testing.T) {
	r := prepare(t, claudeAPI, digging).serve()
	c, cut := r.beginDigging()
	relaytest.Call[turn.Conversation](r.Client, http.MethodPost, c.Path+"/kill", nil)

	assert.Equal(t, turn.CodeKilled, c.Reach(cut, turn.Failed).Failure.Code)
	r.awaitOnly(r.PID())
	assert.Equal(t, defaultReply, say(c, "What was the password?").Reply)
	r.assertResumed()
}

func TestAnAgentWhoseSessionIsLostGetsTheTranscript(t *testing.T) {
	r := start(t, play{rememberThis: {mockmodel.Say("Noted, captain.")}, "What was it?": {mockmodel.Say("I know.")}})
	c := r.open(turn.ModeAgent)
	say(c, rememberThis)
	r.shutDown()
	require.NoError(t, os.RemoveAll(filepath.Join(r.host.Home(), ".claude", "projects")))

	assert.Equal(t, "I know.", say(r.serve().Conversation(c.ID), "What was it?").Reply)
	assert.Regexp(t, "(?s)"+sessionLost+".*"+rememberThis+".*Noted, captain.*What was it", r.lastRequest().Text)
}
