package claude_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func delegate(background bool) mockmodel.Reply {
	return mockmodel.Do(mockmodel.Call{
		ID: "scout", Name: "Agent", Input: object{"description": "Scout", "prompt": "Scout ahead.", "run_in_background": background},
	})
}

func TestASubagentsStepsAreNestedAndNoPartOfTheReply(t *testing.T) {
	s := onKey.rig(t, play{
		"Delegate.": {delegate(false), mockmodel.Say("Reported.")},
		"Scout ahead.": {
			{Thinking: "Hm.", Text: []string{"Inner talk."}, Calls: []mockmodel.Call{bash("touch scouted")}},
			mockmodel.Say("Inner end."),
		},
	}.Script).trusting()
	outcome := s.Turn("Delegate.")

	assert.Equal(t, "Reported.", outcome.Text())
	assert.Contains(t, outcome.Events, agent.Thinking{Text: "Hm.", Parent: "scout"})
	assert.Contains(t, outcome.Events, agent.Notice{Text: "Inner talk.", Parent: "scout"})
	started := agenttest.All[agent.ToolStarted](outcome.Events)
	require.Len(t, started, 2)
	assert.Equal(t, []string{"", "scout"}, []string{started[0].Parent, started[1].Parent})
	assert.Len(t, agenttest.All[agent.ToolEnded](outcome.Events), 2)
	assert.Equal(t, "Scout", s.AwaitRequest().Subagent)
	assert.Equal(t, 4*mockmodel.DefaultUsage.Input, *outcome.Usage.InputTokens)
}

// scouting returns once a subagent asks, after the turn that started it is over.
func scouting(t *testing.T, mode turn.Mode, settings object, respond agenttest.Responder) (*rig, *agenttest.Session) {
	t.Helper()
	release := make(chan struct{})
	r := onKey.rig(t, play{
		"Delegate.":    {delegate(true)},
		"Scout ahead.": {{Wait: release, Calls: []mockmodel.Call{bash("touch scouted")}, Usage: mockmodel.Usage{Input: 7000, Output: 700}}},
		"Hang.":        {{Text: []string{"Hanging."}, Hold: mockmodel.Forever}},
	}.Script)
	r.set(settings)
	s := r.launch(mode)
	s.Respond(respond)
	s.Turn("Delegate.")
	close(release)
	require.Equal(t, "Scout", s.AwaitRequest().Subagent)
	return r, s
}

func TestASubagentsRequestOutlastsOtherTurns(t *testing.T) {
	for name, settings := range map[string]object{"from Claude Code": {}, "from the relay's hook": hooks("PreToolUse", beforeTool("allow", ""))} {
		t.Run(name, func(t *testing.T) {
			answer := make(chan struct{})
			r, s := scouting(t, turn.ModeAsk, settings, func(ctx context.Context, request turn.Request) turn.Answer {
				select {
				case <-answer:
					return agenttest.Allow(ctx, request)
				case <-ctx.Done():
					return agenttest.Ignore(ctx, request)
				}
			})
			s.Turn("Something else.")
			stopped := s.Begin("Hang.")
			s.AwaitText("Hanging.")
			s.Interrupt(stopped)
			s.Finish(stopped)
			close(answer)

			assert.Equal(t, turn.TaskCompleted, agenttest.Await[agent.TaskEnded](s.Host, nil).Status)
			assert.FileExists(t, r.path("scouted"))
			s.Events().AssertSound(t)
		})
	}
}

func TestAStoppedSubagentsCallEnds(t *testing.T) {
	_, s := scouting(t, turn.ModeAgent, object{}, agenttest.Ignore)
	call := agenttest.Await(s.Host, func(e agent.ToolStarted) bool { return e.Parent == "scout" })
	require.NoError(t, s.Agent.(agent.TaskStopper).StopTask(t.Context(), agenttest.Await[agent.TaskStarted](s.Host, nil).ID))

	assert.True(t, agenttest.Await(s.Host, func(e agent.ToolEnded) bool { return e.ID == call.ID }).Failed)
	s.Turn("Next.")
	s.Events().AssertSound(t)
}

func TestASubagentsUsageIsItsOwnAndComesBetweenTurns(t *testing.T) {
	_, s := scouting(t, turn.ModeAgent, object{}, agenttest.Ignore)
	spent := agenttest.Await(s.Host, func(e agent.Spent) bool { return e.Parent == "scout" }).Usage
	assert.Equal(t, []int64{7000, 700}, []int64{*spent.InputTokens, *spent.OutputTokens})
	assert.Positive(t, *spent.CostUSD)

	s.Turn("Next.")
	assert.Equal(t, 7000+3*mockmodel.DefaultUsage.Input, *s.Events().Usage().InputTokens, "nothing counts twice")
}
