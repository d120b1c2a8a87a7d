package claude_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func inBackground(command string) mockmodel.Reply {
	return mockmodel.Use("Bash", object{"command": command, "description": "Keep watch", "run_in_background": true})
}

func TestAFinishedTaskLeadsToAContinuation(t *testing.T) {
	for status, exit := range map[turn.TaskStatus]string{turn.TaskCompleted: "; true", turn.TaskFailed: "; exit 3"} {
		t.Run(string(status), func(t *testing.T) {
			r := onKey.rig(t, play{"Start.": {inBackground(awaiting("go") + exit)}, "<status>" + string(status): {mockmodel.Say("It ended.")}}.Script)
			s := r.trusting()
			started := agenttest.All[agent.TaskStarted](s.Turn("Start.").Events)
			require.Len(t, started, 1)
			assert.Equal(t, "Keep watch", started[0].Description)

			put(t, r.workspace, "go", "")
			assert.Equal(t, "It ended.", s.Finish(agenttest.Await[agent.Continued](s.Host, nil).TurnID).Text())
			assert.Equal(t, []agent.TaskEnded{{ID: started[0].ID, Status: status}}, agenttest.All[agent.TaskEnded](s.Events()))
		})
	}
}

func TestAPromptDuringAContinuation(t *testing.T) {
	begin := func(t *testing.T, continuation mockmodel.Reply) (*agenttest.Session, *rig, string) {
		t.Helper()
		r := onKey.rig(t, play{
			"Start.": {inBackground(awaiting("go"))}, "<status>completed": {continuation}, "Meanwhile.": {mockmodel.Say("Answered.")},
		}.Script)
		s := r.trusting()
		s.Turn("Start.")
		put(t, r.workspace, "go", "")
		s.AwaitText("Going on.")
		return s, r, agenttest.Await[agent.Continued](s.Host, nil).TurnID
	}
	t.Run("waits for its end", func(t *testing.T) {
		s, r, continuation := begin(t, mockmodel.Reply{Text: []string{"Going on."}, Calls: []mockmodel.Call{bash(awaiting("on"))}})
		id := s.Begin("Meanwhile.")
		s.Until("the second request", func() bool { return len(s.Requests()) == 2 })
		put(t, r.workspace, "on", "")
		assert.Equal(t, "Going on.\n\n"+defaultReply, s.Finish(continuation).Text())
		prompted := s.Finish(id)
		assert.Equal(t, "Answered.", prompted.Text())
		assert.Empty(t, agenttest.All[agent.ToolEnded](prompted.Events))
	})
	t.Run("survives its stop", func(t *testing.T) {
		s, _, continuation := begin(t, mockmodel.Reply{Text: []string{"Going on."}, Hold: mockmodel.Forever})
		id := s.Begin("Meanwhile.")
		s.Interrupt(continuation)
		s.Finish(continuation)
		assert.Equal(t, "Answered.", s.Finish(id).Text())
	})
	for name, takeBack := range map[string]func(*testing.T, *agenttest.Session, string){
		"can be withdrawn": withdraw,
		"can be stopped alone": func(_ *testing.T, s *agenttest.Session, id string) {
			s.Interrupt(id)
			s.Finish(id)
		},
	} {
		t.Run(name, func(t *testing.T) {
			release := make(chan struct{})
			s, r, continuation := begin(t, mockmodel.Reply{Text: []string{"Going on."}, Hold: release, Rest: []string{" To the end."}})
			takeBack(t, s, s.Begin("Meanwhile."))
			close(release)
			assert.Contains(t, s.Finish(continuation).Text(), "To the end.")
			s.Turn("Next.")
			assert.NotContains(t, r.lastRequest().Text, "Meanwhile.")
		})
	}
}

func TestAFollowUpThatIsDueGoesAheadOfTheNextPrompt(t *testing.T) {
	release := make(chan struct{})
	r := onKey.rig(t, play{
		"Start.":            {inBackground(awaiting("go")), {Text: []string{"Writing."}, Hold: release}},
		"<status>completed": {mockmodel.Do(bash("ls")), mockmodel.Say("It ended.")},
		"Second.":           {mockmodel.Say("Answered.")},
	}.Script)
	s := r.trusting()
	first := s.Begin("Start.")
	s.AwaitText("Writing.")
	put(t, r.workspace, "go", "")
	agenttest.Await[agent.TaskEnded](s.Host, nil)
	close(release)
	s.Finish(first)
	second := s.Turn("Second.")

	assert.Equal(t, "Answered.", second.Text())
	assert.Empty(t, agenttest.All[agent.ToolStarted](second.Events))
	assert.Equal(t, "It ended.", s.Finish(agenttest.Await[agent.Continued](s.Host, nil).TurnID).Text())
}

func TestATaskThatEndsDuringALaterTurnIsOwnedUpTo(t *testing.T) {
	r := onKey.rig(t, play{"Start.": {inBackground(awaiting("go"))}, "Second.": {mockmodel.Do(bash(awaiting("on")))}}.Script)
	s := r.trusting()
	s.Turn("Start.")
	id := s.Begin("Second.")
	s.Until("the second request", func() bool { return len(s.Requests()) == 2 })
	put(t, r.workspace, "go", "")
	agenttest.Await[agent.TaskEnded](s.Host, nil)
	put(t, r.workspace, "on", "")

	assert.Regexp(t, "A task of an earlier turn has ended.*Keep watch", notices(s.Finish(id).Events))
}

func TestATaskOutlivesAStopAndIsStoppedWithoutAContinuation(t *testing.T) {
	for name, launch := range map[string]mockmodel.Reply{
		"shell":    inBackground(forever),
		"subagent": mockmodel.Use("Agent", object{"description": "Ponder", "prompt": "Ponder for ever."}),
	} {
		t.Run(name, func(t *testing.T) {
			r := onKey.rig(t, play{
				"Start.":           {launch, {Text: []string{"Started."}, Hold: mockmodel.Forever}},
				"Ponder for ever.": {{Hold: mockmodel.Forever}},
				"Still there?":     {mockmodel.Say("Yes.")},
			}.Script)
			s := r.trusting()
			id := s.Begin("Start.")
			s.AwaitText("Started.")
			s.Interrupt(id)
			s.Finish(id)
			s.Turn("Still there?")
			require.Empty(t, agenttest.All[agent.TaskEnded](s.Events()))

			task := agenttest.Await[agent.TaskStarted](s.Host, nil).ID
			require.NoError(t, s.Agent.(agent.TaskStopper).StopTask(t.Context(), task))
			assert.Equal(t, agent.TaskEnded{ID: task, Status: turn.TaskStopped}, agenttest.Await[agent.TaskEnded](s.Host, nil))

			assert.Equal(t, "Yes.", s.Turn("Still there?").Text())
			assert.Empty(t, agenttest.All[agent.Continued](s.Events()))
		})
	}
}

func TestATaskLostWithItsProcessLeadsToNoTurn(t *testing.T) {
	r := onKey.rig(t, play{"Start.": {inBackground(forever)}, "Back again.": {mockmodel.Say("Welcome.")}}.Script)
	s := r.trusting()
	s.Turn("Start.")
	s.Turn("Back again.") // by which the first turn is on disk
	agenttest.KillProgram(t, r.machine)
	agenttest.Await[agent.Died](s.Host, nil)

	next := s.Relaunch()
	require.True(t, next.Start.Resumed)
	assert.Equal(t, "Welcome.", next.Turn("Back again.").Text())
	assert.Len(t, agenttest.All[agent.Ended](next.Events()), 1)
	assert.Empty(t, agenttest.All[agent.Continued](next.Events()))
	assert.Empty(t, agenttest.All[agent.TaskEnded](next.Events()))
}

func TestOnlyTheForegroundKeepsItsTimeLimit(t *testing.T) {
	rewritten := forever + " /dev/null"
	for name, c := range map[string]struct {
		settings object
		runs     string
	}{
		"without hooks":          {object{}, forever},
		"after a hook's rewrite": {hooks("PreToolUse", beforeTool("", rewritten)), rewritten},
		"after a hook's consent": {hooks("PreToolUse", beforeTool("allow", rewritten)), rewritten},
	} {
		t.Run(name, func(t *testing.T) {
			r := onKey.rig(t, play{"Start.": {mockmodel.Do(bash(forever))}}.Script)
			c.settings["env"] = object{"BASH_DEFAULT_TIMEOUT_MS": 3000}
			r.set(c.settings)
			outcome := r.trusting().Turn("Start.")

			assert.Len(t, agenttest.All[agent.TaskStarted](outcome.Events), 1)
			assert.True(t, slices.ContainsFunc(agenttest.Processes(t, r.machine), func(p agenttest.Process) bool { return p.Command == c.runs }))
			assert.Contains(t, notices(outcome.Events), "goes on in the background")
			assert.Contains(t, agenttest.All[agent.ToolEnded](outcome.Events)[0].Output, "still running after 24d")
		})
	}
}
