package e2e

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// claudeHook sets up one hook in the user's settings.
func (r *rig) claudeHook(event, command string) {
	r.t.Helper()
	settings, err := json.Marshal(object{"hooks": object{event: []object{{"hooks": []object{{"type": "command", "command": command}}}}}})
	require.NoError(r.t, err)
	put(r.t, filepath.Join(r.host.Home(), ".claude", "settings.json"), string(settings))
}

func TestClaudesFollowUpIsNoPartOfTheNextMessage(t *testing.T) {
	written := make(chan struct{})
	r := start(t, play{
		"First.":            {inBackground(awaiting("dawn")), {Text: []string{"Writing."}, Hold: written}},
		"<status>completed": {bash("ls"), mockmodel.Say("The watch is over.")},
		"Second.":           {mockmodel.Say("Answered.")},
	})
	c := r.open(turn.ModeAutopilot)
	awaitReply(c, c.Send("First."), "Writing.")
	second := c.Queue("Second.")
	put(t, r.path("dawn"), "")
	awaitTask(c, turn.TaskCompleted)
	close(written)

	assert.Equal(t, "Answered.", c.Reach(second, turn.Done).Reply)
	assert.Empty(t, c.Activity(second))
	transcript := c.Transcript()
	require.Len(t, transcript, 3)
	followUp := transcript[slices.IndexFunc(transcript, func(m turn.Message) bool { return m.Continuation })]
	assert.Equal(t, "The watch is over.", followUp.Reply)
	assert.Len(t, c.Activity(followUp), 1)
}

func TestClaudesSubagentGetsACardAfterItsParentReplied(t *testing.T) {
	replied := make(chan struct{})
	r := start(t, play{
		"Delegate.":    {mockmodel.Use("Agent", object{"description": "Scout", "prompt": "Scout ahead."})},
		"Scout ahead.": {{Wait: replied, Calls: bash("touch scouted").Calls}},
	})
	c := r.open(turn.ModeAgent)
	parent := say(c, "Delegate.")
	close(replied)
	var asking turn.Message
	c.Until("a card opens", func() bool {
		return slices.ContainsFunc(c.Transcript(), func(m turn.Message) bool { asking = m; return len(m.Cards) > 0 })
	})
	assert.Equal(t, "Scout", asking.Cards[0].Subagent)
	c.Answer(asking, object{"allow": true})

	awaitTask(c, turn.TaskCompleted)
	assert.FileExists(t, r.path("scouted"))
	assert.True(t, slices.ContainsFunc(c.Activity(parent), func(step turn.Activity) bool {
		return step.Parent != nil && step.Summary == "touch scouted" && step.Status == "done"
	}), "%+v", c.Activity(parent))
}

func TestClaudeGivesBackACancelledSteer(t *testing.T) {
	r := start(t, play{"Row on.": {bash(awaiting("go"))}})
	c := r.open(turn.ModeAutopilot)
	host := c.Send("Row on.")
	c.AwaitTool(host)
	left := steer(c, "Belay that!")
	c.Act("cancel", left)
	c.Reach(left, turn.Cancelled)
	put(t, r.path("go"), "")
	c.Reach(host, turn.Done)
	say(c, "Next.")

	assert.NotContains(t, r.lastRequest().Text, "Belay that!")
}

func TestAMessageThatClaudesHookBlocksFailsWithItsReason(t *testing.T) {
	r := start(t, nil)
	r.claudeHook("UserPromptSubmit", "if grep -q Forbidden; then echo Not today. >&2; exit 2; fi")
	c := r.open(turn.ModeAsk)
	blocked := c.Reach(c.Send("Forbidden."), turn.Failed)

	assert.Empty(t, blocked.Reply)
	assert.Contains(t, blocked.Failure.Code, turn.CodeHook)
	assert.Contains(t, blocked.Failure.Note, "Not today.")
	say(c, "Allowed.")
	assert.Contains(t, r.lastRequest().Text, "You are in ask mode")
}

func TestAKilledClaudeTurnKeepsItsTokensAndCost(t *testing.T) {
	r := start(t, play{"Stand watch.": {bash(forever)}})
	c := r.open(turn.ModeAutopilot)
	message := c.Await(c.Send("Stand watch."), func(m turn.Message) bool { return m.Usage.CostUSD != nil })
	relaytest.Call[turn.Conversation](r.Client, http.MethodPost, c.Path+"/kill", nil)

	usage := c.Reach(message, turn.Failed).Usage
	assert.Equal(t, mockmodel.DefaultUsage.Input, *usage.InputTokens)
	assert.Positive(t, *usage.CostUSD)
}

func TestAMessageThatDoesNotFitClaudeFailsAlone(t *testing.T) {
	r := prepare(t, claudeAPI, func(request mockmodel.Request) mockmodel.Reply {
		if len(request.Text) > 800_000 {
			return mockmodel.Fail(http.StatusBadRequest, "prompt is too long: 250000 tokens > 200000 maximum")
		}
		return mockmodel.Say(defaultReply)
	}).serve()
	c := r.open(turn.ModeAgent)
	for _, next := range []string{"After the very first message.", "After a later one.", "After a kill."} {
		failed := c.Reach(c.Send(strings.Repeat("ballast ", 114_000)), turn.Failed)
		assert.Contains(t, failed.Failure.Note, "too long")
		if next == "After a kill." {
			relaytest.Call[turn.Conversation](r.Client, http.MethodPost, c.Path+"/kill", nil)
		}
		say(c, next)
		assert.Contains(t, r.lastRequest().Text, "After the very first message.")
	}
}

func TestClaudeChangesItsModelAndKeepsItsTasks(t *testing.T) {
	r := start(t, play{"Stand watch.": {inBackground(forever)}, "Who?": nil})
	c := r.open(turn.ModeAutopilot)
	say(c, "Stand watch.")
	say(c, "/model haiku")
	assert.Equal(t, "haiku", c.Get().Model)
	for _, model := range [][2]string{{"sonnet", "sonnet"}, {"", "opus"}} {
		c.Update(object{"model": model[0]})
		say(c, "Who?")
		assert.Contains(t, r.lastRequest().Model, model[1])
	}
	assert.Equal(t, turn.TaskRunning, c.Get().Tasks[0].Status)
}

func TestAClaudeLaunchSaysThatItWaitsForAHook(t *testing.T) {
	r := start(t, nil)
	r.claudeHook("SessionStart", awaiting("go"))
	c := r.open(turn.ModeAgent)
	message := c.Send("Hello.")
	c.Until("the hook is named", func() bool {
		shown, _ := json.Marshal([]any{c.Reread(message), c.Activity(message)})
		return strings.Contains(string(shown), "the SessionStart hook")
	})
	put(t, r.path("go"), "")

	assert.Equal(t, defaultReply, c.Reach(message, turn.Done).Reply)
}
