package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func onCopilotEngines(t *testing.T, test func(t *testing.T, p provider)) {
	t.Helper()
	t.Parallel()
	for _, p := range []provider{openAI, extension} {
		t.Run(p.id, func(t *testing.T) { test(t, p) })
	}
}

func copilotInBackground(command string) mockmodel.Reply {
	return mockmodel.Use("bash", object{"command": command, "description": "Keep watch", "mode": "async"})
}

// copilotHook gives the workspace a hook that runs a command.
func (r *rig) copilotHook(event, command string) *rig {
	r.t.Helper()
	text, err := json.Marshal(object{"version": 1, "hooks": object{event: []object{{"type": "command", "bash": command, "timeoutSec": 300}}}})
	require.NoError(r.t, err)
	put(r.t, r.path(".github/hooks/"+event+".json"), string(text))
	return r
}

// awaitCopilotStep returns the message's first step whose summary has the text.
func awaitCopilotStep(c *relaytest.Conversation, message turn.Message, text string) (step turn.Activity) {
	c.Until("a step says "+text, func() bool {
		return slices.ContainsFunc(c.Activity(message), func(a turn.Activity) bool { step = a; return strings.Contains(a.Summary, text) })
	})
	return step
}

func TestCopilotsFollowUpIsATurnOfItsOwn(t *testing.T) {
	onCopilotEngines(t, func(t *testing.T, p provider) {
		written := make(chan struct{})
		r := prepare(t, p, play{
			"Stand watch.":               {copilotInBackground(awaiting("dawn")), {Text: []string{"Watching."}, Hold: written}},
			"has completed successfully": {{}, mockmodel.Say("The watch is over.")},
			"Still there?":               {mockmodel.Say("Aye.")},
		}.Script).serve()
		c := r.open(turn.ModeAutopilot)
		first := awaitReply(c, c.Queue("Stand watch."), "Watching.")
		second := c.Queue("Still there?")
		put(t, r.path("dawn"), "")
		relaytest.Eventually(t, "the command has ended", func() bool {
			return !slices.ContainsFunc(r.processes(""), func(p agenttest.Process) bool { return strings.Contains(p.Command, "-e dawn") })
		})
		close(written)

		assert.Equal(t, "Aye.", c.Reach(second, turn.Done).Reply)
		assert.Empty(t, c.Activity(second))
		assert.Equal(t, "Watching.", c.Reread(first).Reply)
		assert.Len(t, c.Activity(first), 1)
		transcript := c.Transcript()
		require.Len(t, transcript, 3)
		assert.True(t, slices.ContainsFunc(transcript, func(m turn.Message) bool { return m.Continuation && m.Reply == "The watch is over." }))
	})
}

func TestCopilotsBackgroundSubagentGetsACardAndShowsItsSteps(t *testing.T) {
	onCopilotEngines(t, func(t *testing.T, p provider) {
		climb := make(chan struct{})
		hoist := p.shell("touch flag")
		hoist.Wait = climb
		task := object{"name": "lookout", "agent_type": "general-purpose", "description": "Keep a lookout", "prompt": "Climb the mast.", "mode": "background"}
		r := prepare(t, p, play{
			"Post a lookout.": {mockmodel.Use("task", task), {Thinking: "That will do.", Text: []string{"Posted."}}},
			"Climb the mast.": {hoist, mockmodel.Say("Land ho!")},
		}.Script).serve()
		c := r.open(turn.ModeAgent)
		posted := say(c, "Post a lookout.")
		close(climb)

		c.Until("the card has a turn", func() bool { return len(c.Transcript()) == 2 })
		asking := c.Reach(c.Transcript()[1], turn.Waiting)
		assert.Equal(t, "Keep a lookout", asking.Card.Subagent)
		c.Answer(asking, object{"allow": true})
		awaitTask(c, turn.TaskCompleted)

		assert.FileExists(t, r.path("flag"))
		parent := awaitCopilotStep(c, posted, "Keep a lookout").Index
		assert.Equal(t, &parent, awaitCopilotStep(c, posted, "touch flag").Parent)
		assert.Equal(t, &parent, awaitCopilotStep(c, posted, "Land ho!").Parent)
		assert.Equal(t, "thinking", awaitCopilotStep(c, posted, "That will do.").Kind)
		assert.Equal(t, "Posted.", c.Reread(posted).Reply)
	})
}

func TestCopilotGivesBackASteerAndAKilledTurnKeepsItsTokens(t *testing.T) {
	r := prepare(t, copilot, play{dig: {copilot.shell(awaiting("go")), copilot.shell(forever)}}.Script).serve()
	c := r.open(turn.ModeAutopilot)
	digging := c.Queue(dig)
	c.AwaitTool(digging)
	steer := c.Await(c.Send("Mutiny."), func(m turn.Message) bool { return m.Withdrawable })
	c.Act("cancel", steer)
	c.Reach(steer, turn.Cancelled)
	put(t, r.path("go"), "")
	r.awaitForever(1)
	assert.NotContains(t, r.lastRequest().Text, "Mutiny")

	awaitCopilotStep(c, digging, forever)
	relaytest.Call[turn.Conversation](r.Client, http.MethodPost, c.Path+"/kill", nil)
	killed := c.Await(digging, func(m turn.Message) bool { return !m.FinishedAt.IsZero() })
	assert.Equal(t, new(2*mockmodel.DefaultUsage.Output), killed.Usage.OutputTokens)
}

func TestCopilotsHooksAndTheRelaysCardsBothHold(t *testing.T) {
	onCopilotEngines(t, func(t *testing.T, p provider) {
		r := prepare(t, p, play{"Hoist.": {p.shell("touch flag")}}.Script).
			copilotHook("userPromptSubmitted", `if grep -q Mutiny; then echo '{"decision": "block", "reason": "Not on this ship."}'; fi`).
			copilotHook("preToolUse", `echo '{"permissionDecision": "allow"}'`).
			serve()
		c := r.open(turn.ModeAgent)
		hoisting := c.Reach(c.Queue("Hoist."), turn.Waiting)
		c.Answer(hoisting, object{"allow": false})
		c.Reach(hoisting, turn.Done)
		assert.NoFileExists(t, r.path("flag"))

		blocked := c.Reach(c.Queue("Mutiny."), turn.Failed)
		assert.Equal(t, turn.CodeHook, blocked.Failure.Code)
		assert.Empty(t, blocked.Reply)
		assert.Equal(t, defaultReply, say(c, "Still there?").Reply)
	})
}

func TestCopilotNamesASlowHookAndCanBeStoppedInIt(t *testing.T) {
	r := prepare(t, copilot, play{}.Script).copilotHook("sessionStart", awaiting("dawn")).serve()
	c := r.open(turn.ModeAgent)
	waiting := c.Queue("Anybody there?")
	awaitCopilotStep(c, waiting, "the sessionStart hook")
	c.Act("stop", waiting)
	c.Reach(waiting, turn.Stopped)

	put(t, r.path("dawn"), "")
	assert.Equal(t, defaultReply, say(c, "Still there?").Reply)
}

func TestAMessageThatDoesNotFitCopilotFailsAlone(t *testing.T) {
	onCopilotEngines(t, func(t *testing.T, p provider) {
		r := prepare(t, p, play{}.Script).serve()
		c := r.open(turn.ModeAgent)
		for _, next := range []string{rememberThis, "Still there?"} { // as a session's first message, and as a later one
			failed := c.Reach(c.Queue(strings.Repeat("ballast-that-does-not-fit ", 35_000)), turn.Failed)
			assert.Equal(t, turn.CodeRejected, failed.Failure.Code)
			assert.Equal(t, 1, failed.Attempts)
			assert.Equal(t, defaultReply, say(c, next).Reply)
			assert.Contains(t, r.lastRequest().Text, rememberThis)
		}
	})
}

func TestChangingCopilotsModelKeepsItsBackgroundTask(t *testing.T) {
	r := prepare(t, openAI, play{"Stand watch.": {copilotInBackground(forever)}}.Script).serve()
	c := r.open(turn.ModeAutopilot)
	say(c, "Stand watch.")
	for _, change := range []struct{ named, used string }{{"other", "other"}, {"", "mock"}} {
		c.Update(object{"model": change.named})
		say(c, "Still there?")
		assert.Equal(t, change.used, r.lastRequest().Model)
	}
	awaitTask(c, turn.TaskRunning)
	assert.Len(t, r.processes(forever), 1)
}
