package acp_test

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	nextTask = "Do the next thing."
	errand   = "Run the errand."
	// These are parts of what Grok and Copilot tell their models when background work has ended.
	grokNews, copilotNews = "to see the full output", "completed with exit code"
)

// inBackground has each real agent start a command that outlasts its reply.
var inBackground = map[string]struct {
	fixture agenttest.Fixture
	tool    string
	input   object
}{
	"grok":    {realGrok, "run_terminal_command", object{"is_background": true}},
	"copilot": {realCopilot, "bash", object{"mode": "async", "detach": true}},
}

// backgroundBench scripts a task that starts background work, the follow-up on that, and a next task.
func backgroundBench(t *testing.T, fixture agenttest.Fixture, start, followUp, next mockmodel.Reply) *agenttest.Session {
	s := scriptedBench(t, fixture, func(request mockmodel.Request) mockmodel.Reply {
		switch said, results := request.Latest(task, nextTask, grokNews); {
		case said == grokNews || len(results) > 0 && strings.Contains(results[len(results)-1].Text, copilotNews):
			return followUp
		case said == nextTask:
			return next
		case len(results) == 0:
			return start
		}
		return mockmodel.Say("Started.")
	}).launch(turn.ModeAgent)
	s.Respond(agenttest.Allow)
	return s
}

func running(tool string, input object, command string) mockmodel.Reply {
	arguments := object{"command": command, "description": "Run it"}
	maps.Copy(arguments, input)
	return mockmodel.Use(tool, arguments)
}

func TestFollowUpIsATurnOfItsOwnForWhichAPromptWaits(t *testing.T) {
	for name, test := range inBackground {
		t.Run(name, func(t *testing.T) {
			work, release := newGate(t), make(chan struct{})
			followUp := mockmodel.Reply{Text: []string{"It has "}, Hold: release, Rest: []string{"ended."}}
			s := backgroundBench(t, test.fixture, running(test.tool, test.input, work.command()), followUp, mockmodel.Say("Next."))
			assert.Equal(t, "Started.", s.Turn(task).Text())
			work.open(t)
			s.AwaitText("It has")
			next := s.Begin(nextTask)
			close(release)

			continued := s.Finish(agenttest.Await[agent.Continued](s.Host, nil).TurnID)
			assert.Equal(t, "It has ended.", continued.Text())
			assert.Equal(t, new(mockmodel.DefaultUsage.Input), continued.Usage.InputTokens)
			outcome := s.Finish(next)
			assert.Equal(t, "Next.", outcome.Text())
			assert.Equal(t, new(mockmodel.DefaultUsage.Input), outcome.Usage.InputTokens)
			s.Events().AssertSound(t)
		})
	}
}

func TestGroksFollowUpCanBeStopped(t *testing.T) {
	work, grok := newGate(t), inBackground["grok"]
	s := backgroundBench(t, realGrok, running(grok.tool, grok.input, work.command()),
		mockmodel.Reply{Text: []string{"It has"}, Hold: mockmodel.Forever}, mockmodel.Say("Next."))
	s.Turn(task)
	work.open(t)
	s.AwaitText("It has")
	next := s.Begin(nextTask)
	id := agenttest.Await[agent.Continued](s.Host, nil).TurnID
	s.Interrupt(id)

	s.Finish(id)
	assert.Equal(t, "Next.", s.Finish(next).Text())
}

func TestFollowUpCanFail(t *testing.T) {
	for name, test := range inBackground {
		t.Run(name, func(t *testing.T) {
			work := newGate(t)
			s := backgroundBench(t, test.fixture, running(test.tool, test.input, work.command()), mockmodel.Fail(402, "Pay up"), mockmodel.Say("Next."))
			s.Turn(task)
			work.open(t)
			outcome := s.AwaitEnd(agenttest.Await[agent.Continued](s.Host, nil).TurnID)

			require.NotNil(t, outcome.Fault, "%v", s.Events())
			assert.Equal(t, turn.CodeNoBalance, outcome.Fault.Code)
		})
	}
}

func TestGroksTasksAreListedAndStopWithoutAFollowUp(t *testing.T) {
	grok := inBackground["grok"]
	s := scriptedBench(t, realGrok, mockmodel.Play{
		task: {
			running(grok.tool, grok.input, newGate(t).command()),
			mockmodel.Use("spawn_subagent", object{"prompt": errand, "description": "Errand", "background": true}),
		},
		errand: {{Wait: mockmodel.Forever}},
	}.Script).launch(turn.ModeAgent)
	s.Respond(agenttest.Allow)
	s.Turn(task)

	for _, description := range []string{"Run it", "Errand"} {
		id := agenttest.Await(s.Host, func(e agent.TaskStarted) bool { return e.Description == description }).ID
		require.NoError(t, s.Agent.(agent.TaskStopper).StopTask(t.Context(), id))
		assert.Equal(t, turn.TaskStopped, agenttest.Await(s.Host, func(e agent.TaskEnded) bool { return e.ID == id }).Status)
	}
	s.Turn(nextTask)
	assert.Empty(t, agenttest.All[agent.Continued](s.Events()))
}

func TestFollowUpOnWorkThatEndsDuringAReplyStaysOutOfIt(t *testing.T) {
	for name, test := range inBackground {
		t.Run(name, func(t *testing.T) {
			work, release := newGate(t), make(chan struct{})
			next := mockmodel.Reply{Text: []string{"The next "}, Hold: release, Rest: []string{"thing."}}
			s := backgroundBench(t, test.fixture, running(test.tool, test.input, work.command()), mockmodel.Say("It has ended."), next)
			s.Turn(task)
			id := s.Begin(nextTask)
			s.AwaitText("The next")
			work.open(t)
			if name == "grok" { // Copilot does not tell
				agenttest.Await[agent.TaskEnded](s.Host, nil)
			}
			close(release)

			assert.Equal(t, "The next thing.", s.Finish(id).Text())
			assert.Equal(t, "It has ended.", s.Finish(agenttest.Await[agent.Continued](s.Host, nil).TurnID).Text())
		})
	}
}

func TestCopilotsTurnSaysThatItWaitsForAnAttachedCommand(t *testing.T) {
	work := newGate(t)
	s := backgroundBench(t, realCopilot, running("bash", object{"mode": "async"}, work.command()), mockmodel.Say("It has ended."), mockmodel.Say("Next."))
	id := s.Begin(task)
	agenttest.Await(s.Host, func(step agent.ToolStarted) bool { return step.Summary == "Waiting for background work" })
	work.open(t)

	assert.Equal(t, "Started.", s.Finish(id).Text())
	next := s.Begin(nextTask)
	assert.Equal(t, "It has ended.", s.Finish(agenttest.Await[agent.Continued](s.Host, nil).TurnID).Text())
	assert.Equal(t, "Next.", s.Finish(next).Text())
	assert.Equal(t, new(4*mockmodel.DefaultUsage.Input), s.Events().Usage().InputTokens)
}

func TestBackgroundSubagentAsksAfterTheReply(t *testing.T) {
	for name, test := range map[string]struct {
		fixture agenttest.Fixture
		spawn   mockmodel.Reply
	}{
		"grok": {realGrok, mockmodel.Use("spawn_subagent", object{"prompt": errand, "description": "Errand", "background": true})},
		"copilot": {realCopilot, mockmodel.Use("task", object{
			"prompt": errand, "description": "Errand", "name": "errand", "agent_type": "general-purpose", "mode": "background",
		})},
	} {
		t.Run(name, func(t *testing.T) {
			replied := make(chan struct{})
			b := scriptedBench(t, test.fixture, func(request mockmodel.Request) mockmodel.Reply {
				switch said, results := request.Latest(task, errand); {
				case said == errand && len(results) == 0:
					return mockmodel.Reply{Wait: replied, Thinking: "Hm.", Text: []string{"Aside."}, Calls: []mockmodel.Call{test.fixture.Shell("echo > flag")}}
				case said == errand:
					return mockmodel.Say("Aside.")
				case strings.Contains(request.Text, "Aside."):
					return mockmodel.Say("It has ended.")
				case len(results) == 0:
					return test.spawn
				}
				return mockmodel.Say("Started.")
			})
			s := b.launch(turn.ModeAgent)
			s.Respond(agenttest.Allow)
			id := s.Begin(task)
			s.Until("the end of the reply", func() bool {
				return slices.ContainsFunc(s.Events(), func(e agent.Event) bool {
					step, _ := e.(agent.ToolStarted)
					_, ended := e.(agent.Ended)
					return ended || step.Name == "wait"
				})
			})
			close(replied)

			assert.Equal(t, "Started.", s.Finish(id).Text())
			assert.Equal(t, "It has ended.", s.Finish(agenttest.Await[agent.Continued](s.Host, nil).TurnID).Text())
			requests, parent := s.Requests(), agenttest.Await[agent.ToolStarted](s.Host, nil).ID
			assert.Equal(t, "Errand", requests[len(requests)-1].Subagent)
			assert.FileExists(t, filepath.Join(b.spec.Workspace, "flag"))
			assert.Equal(t, parent, agenttest.Await(s.Host, func(step agent.ToolStarted) bool { return step.Summary == "echo > flag" }).Parent)
			assert.Equal(t, []agent.Thinking{{Text: "Hm.", Parent: parent}}, agenttest.All[agent.Thinking](s.Events()))
			assert.Equal(t, new(5*mockmodel.DefaultUsage.Input), s.Events().Usage().InputTokens)
		})
	}
}

func TestStopWithdrawsTheRequestOfASubagentThatTheTurnWaitsFor(t *testing.T) {
	b := scriptedBench(t, realGrok, mockmodel.Play{
		task:   {mockmodel.Use("spawn_subagent", object{"prompt": errand, "description": "Errand", "background": false})},
		errand: {grokRuns("echo > flag")},
	}.Script)
	s, withdrawn := b.launch(turn.ModeAgent), make(chan struct{})
	s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
		if request.Subagent == "" {
			return agenttest.Allow(ctx, request)
		}
		defer close(withdrawn)
		return agenttest.Ignore(ctx, request)
	})
	id := s.Begin(task)
	s.Until("the subagent's request", func() bool { return len(s.Requests()) == 2 })
	s.Interrupt(id)
	s.Finish(id)

	<-withdrawn
	assert.NoFileExists(t, filepath.Join(b.spec.Workspace, "flag"))
}

func TestUnknownAgentThatSpeaksBetweenTurnsGetsATurnThatSilenceEnds(t *testing.T) {
	work := newGate(t)
	later := printing{Gate: work, Head: chunkHead + "It has ended." + chunkTail}
	s := newBench(t, fakeAsCustom("impostor"), mockmodel.Use("print", later)).launch(turn.ModeAgent)
	s.Turn(task)
	work.open(t)
	id := agenttest.Await[agent.Continued](s.Host, nil).TurnID
	next := s.Begin(nextTask)

	assert.Equal(t, "It has ended.", s.Finish(id).Text())
	assert.Equal(t, "Done.", s.Finish(next).Text())
}

func TestUnknownAgentMayAskBetweenTurns(t *testing.T) {
	work := newGate(t)
	params := object{"sessionId": "$SESSION", "toolCall": object{"rawInput": object{"command": "make"}}, "options": fakeOptions}
	later := printing{Gate: work, Head: encode(object{"id": 900, "method": "session/request_permission", "params": params})}
	s := newBench(t, fakeAsCustom("impostor"), mockmodel.Use("print", later)).launch(turn.ModeAgent)
	s.Turn(task)
	work.open(t)

	request := s.AwaitRequest()
	assert.Equal(t, "make", request.Permission.Command)
	assert.NotEmpty(t, request.Subagent)
}
