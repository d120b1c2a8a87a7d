package copilot_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
)

func steer(t *testing.T, s *agenttest.Session, turnID, text string) string {
	prompt := agenttest.NewPrompt(text)
	require.NoError(t, s.Agent.(agent.Steerer).Steer(t.Context(), turnID, prompt))
	return prompt.ID
}

func (r *rig) openGate() {
	require.NoError(r.t, os.WriteFile(filepath.Join(r.workspace, "gate"), nil, 0o600))
}

func TestSteersAreFoldedInOnceEveryToolOfTheStepHasFinished(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	r, s := start(t, login, play{
		"Set sail.":   {{Text: []string{"Casting off."}, Hold: release, Calls: []mockmodel.Call{shell("echo first"), shell(awaitGate + "; echo moored")}}},
		"Then anchor": {mockmodel.Say("Anchored.")},
	})
	id := s.Begin("Set sail.")
	s.AwaitText("Casting off.")
	before := steer(t, s, id, "Turn north.")
	close(release)
	agenttest.Await[agent.ToolEnded](s.Host, nil)
	during := steer(t, s, id, "Then anchor.")
	r.openGate()

	outcome := s.Finish(id)
	assert.Equal(t, []agent.SteerTaken{{ID: before}, {ID: during}}, agenttest.All[agent.SteerTaken](outcome.Events))
	assert.Empty(t, outcome.Begun)
	assert.Equal(t, "Casting off.\n\nAnchored.", outcome.Text())
	assert.Contains(t, agenttest.All[agent.ToolEnded](outcome.Events)[1].Output, "moored")
	assert.Empty(t, agenttest.All[agent.TaskStarted](outcome.Events), "the command was pushed into the background")
	assert.Equal(t, 1, strings.Count(r.lastRequest().Text, "Turn north."))
}

func TestASteerIsFoldedInAfterAToolThatFails(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	_, s := start(t, login, play{
		"Read the chart.": {{Wait: release, Calls: []mockmodel.Call{{Name: "view", Input: object{"path": "no-such-chart"}}}}},
	})
	id := s.Begin("Read the chart.")
	steered := steer(t, s, id, "Turn north.")
	close(release)

	outcome := s.Finish(id)
	assert.True(t, agenttest.All[agent.ToolEnded](outcome.Events)[0].Failed)
	assert.Equal(t, []agent.SteerTaken{{ID: steered}}, agenttest.All[agent.SteerTaken](outcome.Events))
}

func withdraw(t *testing.T, s *agenttest.Session, promptID string) {
	require.NoError(t, s.Agent.(agent.Withdrawer).Withdraw(t.Context(), promptID))
}

func TestOnlyASteerThatIsStillHeldIsWithdrawn(t *testing.T) {
	t.Parallel()
	r, s := start(t, login, play{"Watch.": {mockmodel.Do(shell(awaitGate))}, "Turn north.": {{Text: []string{"North"}, Hold: mockmodel.Forever}}})
	id := s.Begin("Watch.")
	s.AwaitRequest()
	regretted, kept := steer(t, s, id, "Mutiny."), steer(t, s, id, "Turn north.")
	withdraw(t, s, regretted)
	agenttest.Await[agent.Withdrawn](s.Host, nil)
	r.openGate()
	s.AwaitText("North")
	withdraw(t, s, kept)
	s.Interrupt(id)

	events := s.Finish(id).Events
	assert.Equal(t, []agent.Withdrawn{{ID: regretted}}, agenttest.All[agent.Withdrawn](events))
	assert.Equal(t, []agent.SteerTaken{{ID: kept}}, agenttest.All[agent.SteerTaken](events))
	assert.NotContains(t, r.lastRequest().Text, "Mutiny")
}

func TestASteerThatIsNotTakenNeverRuns(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	r, s := start(t, login, play{
		"Sing.":  {{Text: []string{"Yo ho"}, Hold: release}},
		"Watch.": {mockmodel.Do(shell(awaitGate))},
		"Sound.": {mockmodel.Do(shell("echo deep"))},
	})
	sung := s.Begin("Sing.")
	s.AwaitText("Yo ho")
	steer(t, s, sung, "Mutiny, in the last reply.")
	close(release)
	assert.Empty(t, s.Finish(sung).Begun)
	steer(t, s, sung, "Mutiny, between turns.")

	stopped := s.Begin("Watch.")
	s.AwaitRequest()
	steer(t, s, stopped, "Mutiny, before a stop.")
	s.Interrupt(stopped)
	assert.Empty(t, s.Finish(stopped).Begun)

	s.Turn("Sound.")
	assert.Empty(t, agenttest.All[agent.SteerTaken](s.Events()))
	assert.NotContains(t, r.lastRequest().Text, "Mutiny")
}
