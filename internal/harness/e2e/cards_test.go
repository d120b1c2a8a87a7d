package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// allowAll says yes to each of a turn's cards, and returns the tools that they asked about.
func allowAll(c *relaytest.Conversation, message turn.Message) (tools []string) {
	for {
		if message = c.Await(message, func(m turn.Message) bool { return m.Card != nil || m.Final() }); message.Final() {
			c.Reach(message, turn.Done)
			return tools
		}
		tools = append(tools, c.Answer(message, object{"allow": true}).Permission.Tool)
	}
}

func TestAQuestionIsAnsweredAndTheFirstAnswerWins(t *testing.T) {
	r := start(t, play{"Set sail.": {whereTo, mockmodel.Say("Under way.")}})
	c := r.open(turn.ModeAgent)
	message := c.Reach(c.Send("Set sail."), turn.Waiting)
	require.Len(t, message.Card.Questions, 1)
	assert.Equal(t, "Where to?", message.Card.Questions[0].Text)
	assert.Len(t, message.Card.Questions[0].Choices, 2)

	c.Answer(message, object{"text": "The open sea"})
	late := r.Do(http.MethodPost, c.Path+"/cards/"+message.Card.ID+"/answer", object{"text": "Home"})
	assert.Equal(t, http.StatusConflict, late.Status)
	assert.Equal(t, "Under way.", c.Reach(message, turn.Done).Reply)
	assert.Contains(t, r.lastRequest().Results[0].Text, "The open sea")
}

func TestARefusedCommandDoesNotRunAndTheAgentHearsWhy(t *testing.T) {
	r := start(t, play{"Scuttle her.": {bash("touch sunk"), mockmodel.Say("Still afloat.")}})
	c := r.open(turn.ModeAgent)
	message := c.Reach(c.Send("Scuttle her."), turn.Waiting)
	assert.Equal(t, "touch sunk", message.Card.Permission.Command)
	c.Answer(message, object{"allow": false, "text": "We need the boat."})

	assert.Equal(t, "Still afloat.", c.Reach(message, turn.Done).Reply)
	assert.NoFileExists(t, r.path("sunk"))
	assert.Contains(t, r.lastRequest().Results[0].Text, "We need the boat.")
}

func TestACardThatNobodyAnswersGrantsNothing(t *testing.T) {
	r := start(t, play{"Scuttle her.": {bash("touch sunk")}})
	c := r.open(turn.ModeAgent)
	c.Update(object{"card_timeout_seconds": 1})
	message := c.Reach(c.Queue("Scuttle her."), turn.Failed)

	require.Len(t, message.Cards, 1)
	assert.Equal(t, turn.Unanswered, message.Cards[0].Answer.Verdict)
	assert.NoFileExists(t, r.path("sunk"))
	assert.Contains(t, r.lastRequest().Results[0].Text, "Nobody answered.")
}

func TestApprovingAPlanSwitchesToAgentMode(t *testing.T) {
	r := start(t, play{"Plan the trip.": {
		bash("touch early"), mockmodel.Use("ExitPlanMode", object{"plan": "Row, then rest."}), write("late", "text"),
	}})
	c := r.open(turn.ModePlan)
	message := c.Reach(c.Send("Plan the trip."), turn.Waiting)
	require.Equal(t, turn.CardPlan, message.Card.Kind)
	assert.Equal(t, "Row, then rest.", message.Card.Plan)
	c.Answer(message, object{"allow": true})

	assert.Len(t, c.Reach(message, turn.Done).Cards, 1)
	assert.Equal(t, turn.ModeAgent, c.Get().Mode)
	assert.NoFileExists(t, r.path("early"))
	assert.FileExists(t, r.path("late"))
}

func TestEachModeAsksForWhatItSays(t *testing.T) {
	t.Parallel()
	for mode, asked := range map[turn.Mode][]string{
		turn.ModePlan: nil, turn.ModeAsk: {"Write", "Bash"}, turn.ModeAgent: {"Bash"}, turn.ModeAutopilot: nil,
	} {
		t.Run(string(mode), func(t *testing.T) {
			r := start(t, play{"Get to work.": {write("edited", "text"), bash("touch ran")}})
			c := r.open(mode)
			assert.Equal(t, asked, allowAll(c, c.Send("Get to work.")))

			assert.Len(t, r.lastRequest().Results, 2)
			check := assert.FileExists
			if mode == turn.ModePlan {
				check = assert.NoFileExists
			}
			check(t, r.path("edited"))
			check(t, r.path("ran"))
		})
	}
}

func TestAGrantCoversOneExactCommandUntilItIsRevoked(t *testing.T) {
	r := start(t, play{"Mark it.": {bash("touch mark")}, "Mark more.": {bash("touch mark more")}})
	c := r.open(turn.ModeAgent)
	c.Answer(c.Reach(c.Queue("Mark it."), turn.Waiting), object{"allow": true, "remember": true})
	assert.Empty(t, allowAll(c, c.Queue("Mark it.")))
	assert.Len(t, allowAll(c, c.Queue("Mark more.")), 1)

	grants := c.Get().Grants
	require.Len(t, grants, 1)
	assert.Equal(t, "touch mark", grants[0].Summary)
	relaytest.Call[turn.Conversation](r.Client, http.MethodDelete, c.Path+"/grants/"+grants[0].ID, nil)
	assert.Len(t, allowAll(c, c.Queue("Mark it.")), 1)
}
