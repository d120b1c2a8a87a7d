package copilot_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func inBackground(command string) mockmodel.Reply {
	return mockmodel.Use("bash", object{"command": command, "description": "Bail the bilge", "mode": "async"})
}

func (r *rig) awaitGatePassed(s *agenttest.Session) {
	require.Eventually(r.t, func() bool {
		return !slices.ContainsFunc(agenttest.Processes(r.t, r.machine), func(p agenttest.Process) bool { return strings.Contains(p.Command, awaitGate) })
	}, s.Patience, 100*time.Millisecond)
}

func TestAFinishedTaskBringsAContinuation(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r, s := start(t, fixture, play{"Bail.": {inBackground(awaitGate + "; exit 3"), mockmodel.Say("Bailing.")}})
		first := s.Turn("Bail.")
		started := agenttest.All[agent.TaskStarted](first.Events)
		require.Len(t, started, 1, "%v", first.Events)
		assert.Equal(t, "Bail the bilge", started[0].Description)
		r.openGate()

		continuation := s.Finish(agenttest.Await[agent.Continued](s.Host, nil).TurnID)
		assert.Equal(t, "Nothing more.", continuation.Text())
		assert.Equal(t, []agent.TaskEnded{{ID: started[0].ID, Status: turn.TaskFailed}}, agenttest.All[agent.TaskEnded](s.Events()))
	})
}

func TestAStoppedTaskBringsNoContinuation(t *testing.T) {
	t.Parallel()
	_, s := start(t, login, play{"Bail.": {inBackground(awaitGate)}, "Report.": {mockmodel.Say("Dry.")}})
	s.Turn("Bail.")
	task := agenttest.Await[agent.TaskStarted](s.Host, nil)
	require.NoError(t, s.Agent.(agent.TaskStopper).StopTask(t.Context(), task.ID))

	assert.Equal(t, agent.TaskEnded{ID: task.ID, Status: turn.TaskStopped}, agenttest.Await[agent.TaskEnded](s.Host, nil))
	assert.Equal(t, "Dry.", s.Turn("Report.").Text())
	assert.Empty(t, agenttest.All[agent.Continued](s.Events()))
}

func TestStoppingATaskThatHasExitedEndsIt(t *testing.T) {
	t.Parallel()
	r, s := start(t, login, play{"Bail.": {inBackground("tail -f /dev/null"), inBackground(awaitGate)}})
	task := agenttest.All[agent.TaskStarted](s.Turn("Bail.").Events)[1]
	r.openGate()
	r.awaitGatePassed(s)
	require.NoError(t, s.Agent.(agent.TaskStopper).StopTask(t.Context(), task.ID))

	assert.Equal(t, task.ID, agenttest.Await[agent.TaskEnded](s.Host, nil).ID)
	assert.Empty(t, agenttest.All[agent.Continued](s.Events()))
}

func TestATaskHoldsUpNoPrompt(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		_, s := start(t, fixture, play{"Bail.": {inBackground(awaitGate)}, "Report.": {mockmodel.Say("Wet.")}})
		s.Turn("Bail.")

		assert.Equal(t, "Wet.", s.Turn("Report.").Text())
		assert.Empty(t, agenttest.All[agent.TaskEnded](s.Events()))
	})
}

func TestStopWithdrawsTheCardAndReportsTheTaskThatItEnds(t *testing.T) {
	t.Parallel()
	_, s := start(t, login, play{"Bail.": {inBackground(awaitGate)}, "Ask.": {mockmodel.Do(form("Which way?", object{"way": object{"type": "string"}}))}})
	s.Turn("Bail.")
	withdrawn := make(chan struct{})
	s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
		defer close(withdrawn)
		return agenttest.Ignore(ctx, request)
	})
	id := s.Begin("Ask.")
	s.Until("the question", func() bool { return len(s.Requests()) == 2 })
	s.Interrupt(id)

	s.Finish(id)
	<-withdrawn
	assert.Equal(t, turn.TaskStopped, agenttest.Await[agent.TaskEnded](s.Host, nil).Status)
}

func TestAResumedAgentDoesNotReportOldTasks(t *testing.T) {
	t.Parallel()
	_, s := start(t, login, play{"Bail.": {inBackground(awaitGate)}, "Report.": {mockmodel.Say("Dry.")}})
	s.Turn("Bail.")

	next := s.Relaunch()
	assert.Equal(t, "Dry.", next.Turn("Report.").Text())
	assert.Empty(t, agenttest.All[agent.TaskStarted](next.Events()))
}
