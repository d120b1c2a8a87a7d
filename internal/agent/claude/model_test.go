package claude_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func setModel(t *testing.T, s *agenttest.Session, model string) {
	t.Helper()
	require.NoError(t, s.Agent.(agent.ModelSetter).SetModel(t.Context(), model))
}

// modelOf runs a turn and returns the model that it asked.
func (r *rig) modelOf(s *agenttest.Session) string {
	r.t.Helper()
	s.Turn("Who are you?")
	return r.lastRequest().Model
}

func TestNoModelMeansTheUsersDefault(t *testing.T) {
	for name, c := range map[string]struct {
		provider     provider
		settings     object
		usual, other string
	}{
		"Claude Code's":      {onKey, object{}, "opus", "sonnet"},
		"from the settings":  {onKey, object{"model": "haiku"}, "haiku", "sonnet"},
		"from a variable":    {onLogin, object{"env": object{"ANTHROPIC_MODEL": "haiku"}}, "haiku", "sonnet"},
		"DeepSeek's, always": {onDeepSeek, object{"model": "sonnet", "env": object{"ANTHROPIC_MODEL": "haiku"}}, "deepseek-flash", "deepseek-v4-pro"},
	} {
		t.Run(name, func(t *testing.T) {
			r := c.provider.rig(t, play{}.Script)
			r.set(c.settings)
			s := agenttest.Launch(t, r.new(r.machine), agent.Spec{Model: c.other})
			assert.Contains(t, r.modelOf(s), c.other)
			setModel(t, s, "")
			assert.Contains(t, r.modelOf(s), c.usual)
			setModel(t, s, c.other)
			assert.Contains(t, r.modelOf(s), c.other)

			s.Spec.Model = ""
			assert.Contains(t, r.modelOf(s.Relaunch()), c.usual)
		})
	}
}

func TestAnUnknownModelFailsItsTurnAndSparesTheTasks(t *testing.T) {
	r := onKey.rig(t, func(request mockmodel.Request) mockmodel.Reply {
		if request.Model == "nonsense" {
			return mockmodel.Fail(404, "model: nonsense")
		}
		return play{"Start.": {inBackground(forever)}}.Script(request)
	})
	s := r.trusting()
	s.Turn("Start.")
	setModel(t, s, "nonsense")
	for range 2 {
		fault := failure(t, s, "Hello.")
		assert.Equal(t, turn.CodeRejected, fault.Code)
		assert.Contains(t, fault.Detail, `"nonsense"`)
	}
	setModel(t, s, "sonnet")

	assert.Contains(t, r.modelOf(s), "sonnet")
	assert.Empty(t, agenttest.All[agent.TaskEnded](s.Events()))
}

func TestTheModelCommandIsReported(t *testing.T) {
	r := onKey.rig(t, play{}.Script)
	s := r.trusting()
	s.Turn("/model")
	s.Turn("/model haiku")

	assert.Equal(t, []agent.ModelChanged{{Model: "haiku"}}, agenttest.All[agent.ModelChanged](s.Events()))
	assert.Contains(t, r.modelOf(s), "haiku")
	setModel(t, s, "")
	assert.Contains(t, r.modelOf(s), "opus")
}
