package copilot_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

// taskDone is in the news of a background command. The CLI reads its output before the model speaks.
const taskDone = "has completed successfully"

func toolNames(events agenttest.Events) (names []string) {
	for _, started := range agenttest.All[agent.ToolStarted](events) {
		names = append(names, started.Name)
	}
	return names
}

func TestATaskThatEndsDuringTheReplyIsFollowedUpInATurnOfItsOwn(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		release := make(chan struct{})
		r, s := start(t, fixture, play{
			"Bail.":   {inBackground(awaitGate), {Text: []string{"Bailing."}, Hold: release}},
			taskDone:  {{}, mockmodel.Use("glob", object{"pattern": "*"}), mockmodel.Say("Bailed.")},
			"Report.": {mockmodel.Say("Dry.")},
		})
		id := s.Begin("Bail.")
		s.AwaitText("Bailing.")
		r.openGate()
		r.awaitGatePassed(s)
		close(release)

		first := s.Finish(id)
		continuation := s.Finish(agenttest.Await[agent.Continued](s.Host, nil).TurnID)
		second := s.Turn("Report.")
		assert.Equal(t, []string{"Bailing.", "Bailed.", "Dry."}, []string{first.Text(), continuation.Text(), second.Text()})
		assert.Equal(t, []string{"bash"}, toolNames(first.Events))
		assert.Equal(t, []string{"read_bash", "glob"}, toolNames(continuation.Events))
		assert.Empty(t, toolNames(second.Events))
	})
}

// inContinuation returns an agent whose continuation has said "Bailed." and waits for release.
func inContinuation(t *testing.T, fixture agenttest.Fixture, release <-chan struct{}) (_ *rig, _ *agenttest.Session, turnID string) {
	r, s := start(t, fixture, play{
		"Bail.":   {inBackground(awaitGate)},
		taskDone:  {{}, {Text: []string{"Bailed."}, Hold: release}},
		"Report.": {mockmodel.Say("Dry.")},
	})
	s.Turn("Bail.")
	r.openGate()
	s.AwaitText("Bailed.")
	return r, s, agenttest.Await[agent.Continued](s.Host, nil).TurnID
}

func TestAPromptDuringAContinuationRunsAfterItOnItsOwnModel(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		release := make(chan struct{})
		r, s, continued := inContinuation(t, fixture, release)
		setModel(t, s, "other")
		id := s.Begin("Report.")
		close(release)

		assert.Equal(t, "Bailed.", s.Finish(continued).Text())
		assert.Equal(t, "Dry.", s.Finish(id).Text())
		assert.Equal(t, "other", r.lastRequest().Model)
		assert.Equal(t, turn.TaskCompleted, agenttest.Await[agent.TaskEnded](s.Host, nil).Status)
	})
}

func TestAPromptOutlastsTheStopOfTheContinuationBeforeIt(t *testing.T) {
	t.Parallel()
	r, s, continued := inContinuation(t, login, mockmodel.Forever)
	setModel(t, s, "other")
	id := s.Begin("Report.")
	s.Interrupt(continued)

	assert.Equal(t, "Bailed.", s.Finish(continued).Text())
	assert.Equal(t, "Dry.", s.Finish(id).Text())
	assert.Equal(t, 1, strings.Count(r.lastRequest().Text, "Report."))
	assert.Equal(t, "other", r.lastRequest().Model)
}

func TestAPromptBehindAContinuationCanBeWithdrawn(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		release := make(chan struct{})
		r, s, continued := inContinuation(t, fixture, release)
		id := s.Begin("Mutiny.")
		withdraw(t, s, id)
		assert.Equal(t, id, agenttest.Await[agent.Withdrawn](s.Host, nil).ID)
		close(release)

		s.Finish(continued)
		assert.Equal(t, "Dry.", s.Turn("Report.").Text())
		assert.NotContains(t, r.lastRequest().Text, "Mutiny")
	})
}
