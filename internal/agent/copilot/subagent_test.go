package copilot_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

const lookoutCall = "call-lookout"

func postLookout(mode string) mockmodel.Reply {
	task := object{"name": "lookout", "agent_type": "general-purpose", "description": "Keep a lookout", "prompt": "Climb the mast.", "mode": mode}
	return mockmodel.Do(mockmodel.Call{ID: lookoutCall, Name: "task", Input: task})
}

func TestASubagentsStepsAreNestedAndItsTokensCountedOnce(t *testing.T) {
	t.Parallel()
	r, s := start(t, login, play{
		"Post a lookout.": {postLookout("sync"), mockmodel.Say("Posted.")},
		"Climb the mast.": {{Thinking: "It is high.", Calls: []mockmodel.Call{shell("echo up")}}, mockmodel.Say("Land ", "ho!")},
	})
	outcome := s.Turn("Post a lookout.")

	assert.Equal(t, "Posted.", outcome.Text())
	started := agenttest.All[agent.ToolStarted](outcome.Events)
	require.Len(t, started, 2)
	assert.Equal(t, []string{"", lookoutCall}, []string{started[0].Parent, started[1].Parent})
	assert.Equal(t, []agent.Thinking{{Text: "It is high.", Parent: lookoutCall}}, agenttest.All[agent.Thinking](outcome.Events))
	assert.Contains(t, outcome.Events, agent.Notice{Text: "Land ho!", Parent: lookoutCall})
	var spenders []string
	for _, spent := range agenttest.All[agent.Spent](outcome.Events) {
		spenders = append(spenders, spent.Parent)
	}
	assert.Equal(t, []string{"", lookoutCall, lookoutCall, ""}, spenders)
	assert.Equal(t, int64(len(r.model.Requests()))*mockmodel.DefaultUsage.Output, *outcome.Usage.OutputTokens)
	outcome.Events.AssertSound(t)
}

// askingLookout returns an agent whose background subagent has asked for a permission after the
// turn ended, and gets it once answer is closed.
func askingLookout(t *testing.T, fixture agenttest.Fixture, answer <-chan struct{}) (*rig, *agenttest.Session) {
	climb := make(chan struct{})
	r, s := start(t, fixture, play{
		"Post a lookout.": {postLookout("background"), mockmodel.Say("Posted.")},
		"Climb the mast.": {{Wait: climb, Calls: []mockmodel.Call{shell("touch flag")}}, mockmodel.Say("Land ho!")},
		"Report.":         {mockmodel.Say("Dry.")},
	})
	s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
		select {
		case <-answer:
		case <-ctx.Done():
		}
		return agenttest.Allow(ctx, request)
	})
	s.Turn("Post a lookout.")
	close(climb)
	assert.Equal(t, "Keep a lookout", s.AwaitRequest().Subagent)
	return r, s
}

func TestABackgroundSubagentAsksBetweenTurnsAndItsRequestOutlastsThem(t *testing.T) {
	t.Parallel()
	answer := make(chan struct{})
	r, s := askingLookout(t, login, answer)
	assert.Equal(t, "Keep a lookout", agenttest.Await[agent.TaskStarted](s.Host, nil).Description)
	assert.Equal(t, "Dry.", s.Turn("Report.").Text())
	close(answer)

	s.Finish(agenttest.Await[agent.Continued](s.Host, nil).TurnID)
	assert.FileExists(t, filepath.Join(r.workspace, "flag"))
	assert.Equal(t, turn.TaskCompleted, agenttest.Await[agent.TaskEnded](s.Host, nil).Status)
	assert.Contains(t, s.Events(), agent.Notice{Text: "Land ho!", Parent: lookoutCall})
	assert.Equal(t, "Posted.\n\nDry.\n\nNothing more.", s.Events().Text())
	s.Events().AssertSound(t)
}

func TestTheExtensionSaysThatItsTurnWaitsForASubagentsRequest(t *testing.T) {
	t.Parallel()
	answer := make(chan struct{})
	r, s := askingLookout(t, extension, answer)
	id := s.Begin("Report.")
	awaitNotice(s, "the answer to a subagent's request")
	close(answer)

	assert.Equal(t, "Dry.", s.Finish(id).Text())
	awaitNotice(s, "Land ho!")
	assert.FileExists(t, filepath.Join(r.workspace, "flag"))
}

func TestStoppingASubagentClosesItsCallAndItsCard(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"background", "sync"} {
		t.Run(mode, func(t *testing.T) {
			_, s := start(t, login, play{"Post a lookout.": {postLookout(mode)}, "Climb the mast.": {mockmodel.Do(shell("touch flag"))}})
			card, withdrawn := context.WithCancel(t.Context())
			s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
				defer withdrawn()
				return agenttest.Ignore(ctx, request)
			})
			id := s.Begin("Post a lookout.")
			s.AwaitRequest()
			call := agenttest.Await(s.Host, func(e agent.ToolStarted) bool { return e.Parent != "" })
			if mode == "sync" {
				s.Interrupt(id)
			} else {
				require.NoError(t, s.Agent.(agent.TaskStopper).StopTask(t.Context(), agenttest.Await[agent.TaskStarted](s.Host, nil).ID))
			}

			s.Finish(id)
			assert.True(t, agenttest.Await(s.Host, func(e agent.ToolEnded) bool { return e.ID == call.ID }).Failed)
			<-card.Done()
			s.Events().AssertSound(t)
		})
	}
}
