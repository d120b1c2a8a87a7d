package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestAskUserOpensAQuestionCard(t *testing.T) {
	r := start(t, play{"Set sail.": {
		claudeRelay("ask_user", object{"question": "Which flags?", "choices": []string{"Red", "Green", "Blue"}, "multi_select": true}),
	}})
	c := r.open(turn.ModeAgent)
	message := c.Reach(c.Send("Set sail."), turn.Waiting)
	require.Equal(t, turn.CardQuestion, message.Card.Kind)
	assert.Equal(t, "Which flags?", message.Card.Questions[0].Text)
	c.Answer(message, object{"selections": [][]string{{"Red", "Blue"}}})

	c.Reach(message, turn.Done)
	assert.Contains(t, r.lastRequest().Results[0].Text, "Red, Blue")
}

// delegating prompts the conversation whose id ends the prompt, and waits for it.
func delegating(request mockmodel.Request) mockmodel.Reply {
	target := request.Prompt[strings.LastIndex(request.Prompt, " ")+1:]
	return play{"Delegate to": {
		claudeRelay("relay_tool", object{"action": "prompt", "conversation_id": target, "text": "Ahoy."}),
		claudeRelay("relay_tool", object{"action": "wait", "conversation_id": target}),
	}}.Script(request)
}

func TestRelayToolPromptsAnotherConversationAndWaitsForIt(t *testing.T) {
	t.Parallel()
	for mode, asked := range map[turn.Mode][]string{turn.ModeAgent: {"relay_tool", "relay_tool"}, turn.ModeAutopilot: nil} {
		t.Run(string(mode), func(t *testing.T) {
			// With one slot, the other conversation can only run if the wait holds none.
			r := prepare(t, claudeAPI, delegating).with(relaytest.Env{"OAR_CONCURRENCY": "1"}).serve()
			c, other := r.open(mode), r.Create(nil)
			assert.Equal(t, asked, allowAll(c, c.Send("Delegate to "+other.ID)))

			assert.Len(t, other.Transcript(), 1)
			results := r.lastRequest().Results
			require.Len(t, results, 2)
			assert.Contains(t, results[1].Text, "echo: Ahoy.")
		})
	}
}

func TestRelayToolDoesNotPromptAConversationThatMayDoMore(t *testing.T) {
	r := prepare(t, claudeAPI, delegating).serve()
	c, other := r.open(turn.ModeAgent), r.Create(object{"mode": "autopilot"})
	allowAll(c, c.Send("Delegate to "+other.ID))

	assert.Empty(t, other.Transcript())
	assert.Contains(t, r.lastRequest().Results[0].Text, "allows more than agent mode")
}
