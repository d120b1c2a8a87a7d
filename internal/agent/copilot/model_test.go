package copilot_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

func setModel(t *testing.T, s *agenttest.Session, model string) {
	require.NoError(t, s.Agent.(agent.ModelSetter).SetModel(t.Context(), model))
}

func TestTheModelChangesInPlaceAndNoneMeansTheDefault(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r := newRig(t, fixture, play{"Bail.": {inBackground(awaitGate)}}.script)
		r.machine.Env["COPILOT_MODEL"] = "usual"
		s := r.launch(turn.ModeAgent)
		s.Turn("Bail.")
		for _, change := range []struct{ named, used string }{{"", "usual"}, {"other", "other"}} {
			setModel(t, s, change.named)
			s.Turn("Report.")
			assert.Equal(t, change.used, r.lastRequest().Model)
		}
		assert.Empty(t, agenttest.All[agent.TaskEnded](s.Events()))
		assert.Empty(t, agenttest.All[agent.ModelChanged](s.Events()))
		assert.NoFileExists(t, r.home("settings.json"))

		s.Spec.Model = ""
		s = s.Relaunch()
		s.Turn("Report.")
		assert.True(t, s.Start.Resumed)
		assert.Equal(t, "usual", r.lastRequest().Model)
	})
}
