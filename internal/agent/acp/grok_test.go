package acp_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/acp"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func grokRuns(command string) mockmodel.Reply { return mockmodel.Do(realGrok.Shell(command)) }

func (b *bench) addToGrokConfig(text string) {
	config, err := os.ReadFile(grokFile(b.machine, "config.toml"))
	require.NoError(b.t, err)
	writeFile(b.t, grokFile(b.machine, "config.toml"), string(config)+text)
}

// after answers late, for a test that has made one of the agent's own limits shorter than the wait.
func after(wait time.Duration, respond agenttest.Responder) agenttest.Responder {
	return func(ctx context.Context, request turn.Request) turn.Answer {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
		return respond(ctx, request)
	}
}

func TestGrokReportsItsVersionAndModels(t *testing.T) {
	status := newBench(t, realGrok).check()

	assert.Equal(t, acp.GrokVersion, status.Version, "the version that the relay installs is the one tested")
	assert.Subset(t, status.Models, []string{"mock", "other"})
}

func TestGrokUsesTheChosenModel(t *testing.T) {
	b := newBench(t, realGrok)
	b.spec.Model = "other"
	b.launch(turn.ModeAgent).Turn(task)
	assert.Equal(t, "other", b.lastRequest().Model)

	b.spec.Model = "unheard-of"
	fault := b.launchFault()
	assert.Equal(t, turn.CodeRejected, fault.Code)
	assert.Contains(t, fault.Detail, "mock, other")
}

func TestGrokSessionWithoutHistoryIsNotResumed(t *testing.T) {
	assert.False(t, newBench(t, realGrok).launch(turn.ModeAgent).Relaunch().Start.Resumed)
}

func TestGrokQuestionOutlastsGroksTimeout(t *testing.T) {
	b := newBench(t, realGrok, mockmodel.Do(realGrok.Question("Which?", []string{"One", "Two"})))
	b.addToGrokConfig("[toolset.ask_user_question]\ntimeout_enabled = true\ntimeout_secs = 1\n")
	s := b.launch(turn.ModeAgent)
	s.Respond(after(2*time.Second, agenttest.Choose("Neither, thanks")))
	s.Turn(task)

	assert.Contains(t, b.lastRequest().Text, "Neither, thanks")
}

func TestGrokIsToldWhyItGotNoForAnAnswer(t *testing.T) {
	for name, reply := range map[string]mockmodel.Reply{
		"a question":                    mockmodel.Do(realGrok.Question("Which?", []string{"One", "Two"})),
		"a command":                     grokRuns("echo > flag"),
		"a command that passes unasked": grokRuns("'mk'dir flag"),
		"touch by its path":             grokRuns("/usr/bin/touch flag"),
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, realGrok, reply)
			s := b.launch(turn.ModeAgent)

			assert.Equal(t, "Done.", s.Turn(task).Text())
			assert.Len(t, s.Requests(), 1)
			assert.Contains(t, b.lastRequest().Text, agenttest.Refusal)
			_, err := os.Stat(filepath.Join(b.spec.Workspace, "flag"))
			assert.ErrorIs(t, err, os.ErrNotExist)
		})
	}
}

func TestGrokAsksOnceAboutACommandThatBothChecksCatch(t *testing.T) {
	b := newBench(t, realGrok, grokRuns("mkdir dir && echo > dir/flag"))
	s := b.launch(turn.ModeAgent)
	s.Respond(agenttest.Allow)
	s.Turn(task)

	assert.Len(t, s.Requests(), 1)
	assert.FileExists(t, filepath.Join(b.spec.Workspace, "dir", "flag"))
}

func TestGrokCannotBeTalkedOutOfAsking(t *testing.T) {
	b := newBench(t, realGrok, grokRuns("echo > flag"), grokRuns("touch flag"))
	b.addToGrokConfig("[ui]\npermission_mode = \"always-approve\"\n")
	s := b.launch(turn.ModeAgent)
	s.Turn("/always-approve on")
	s.Turn(task)
	assert.Len(t, s.Requests(), 2)

	resumed := s.Relaunch()
	require.True(t, resumed.Start.Resumed)
	resumed.Turn(task)
	assert.Len(t, resumed.Requests(), 2)
	assert.NoFileExists(t, filepath.Join(b.spec.Workspace, "flag"))
}

func TestGrokKeepsItsPermissionRulesExceptInPlanMode(t *testing.T) {
	b := newBench(t, realGrok, grokRuns("cp source copy"))
	b.addToGrokConfig("[permission]\nallow = [\"Bash(cp *)\"]\n")
	writeFile(t, filepath.Join(b.spec.Workspace, "source"), "text")
	s := b.launch(turn.ModePlan)
	s.Turn(task)
	assert.NoFileExists(t, filepath.Join(b.spec.Workspace, "copy"))

	s.SetMode(turn.ModeAgent)
	s.Turn(task)
	assert.FileExists(t, filepath.Join(b.spec.Workspace, "copy"))
	assert.Empty(t, s.Requests())
}

func TestGrokSubagentAsksAndStaysOutOfTheReply(t *testing.T) {
	b := scriptedBench(t, realGrok, func(request mockmodel.Request) mockmodel.Reply {
		switch said, results := request.Latest(task, errand); {
		case said == task && len(results) == 0:
			return mockmodel.Use("spawn_subagent", object{"prompt": errand, "description": "Errand", "background": false})
		case said == errand && len(results) == 0:
			return grokRuns("touch flag")
		case said == errand:
			return mockmodel.Say("The errand failed.")
		}
		return mockmodel.Say("Done.")
	})
	s := b.launch(turn.ModeAgent)
	s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
		if request.Permission.Command == "touch flag" {
			return agenttest.Deny(ctx, request)
		}
		return agenttest.Allow(ctx, request)
	})
	outcome := s.Turn(task)

	assert.Equal(t, "Done.", outcome.Text())
	steps := agenttest.All[agent.ToolStarted](outcome.Events)
	require.Len(t, steps, 2)
	assert.Equal(t, steps[0].ID, steps[1].Parent)
	assert.Equal(t, new(4*mockmodel.DefaultUsage.Input), outcome.Usage.InputTokens, "each of the four requests counts once")
	requests := s.Requests()
	require.NotEmpty(t, requests)
	assert.Equal(t, "touch flag", requests[len(requests)-1].Permission.Command)
	assert.NoFileExists(t, filepath.Join(b.spec.Workspace, "flag"))
}

func TestGrokWorksOnceItsPlanIsApproved(t *testing.T) {
	planFile := regexp.MustCompile(`/\S+/plan\.md`)
	b := scriptedBench(t, realGrok, func(request mockmodel.Request) mockmodel.Reply {
		switch _, results := request.Latest(task); len(results) {
		case 0:
			return mockmodel.Do(realGrok.Write(planFile.FindString(request.Text), "# Write the log\n"))
		case 1, 3:
			return mockmodel.Use("exit_plan_mode", nil)
		case 2, 4:
			return mockmodel.Do(realGrok.Write("log.txt", "calm\n"))
		}
		return mockmodel.Say("Done.")
	})
	s := b.launch(turn.ModePlan)
	s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
		if len(s.Requests()) == 1 {
			return agenttest.Deny(ctx, request)
		}
		assert.NoFileExists(t, filepath.Join(b.spec.Workspace, "log.txt"))
		return agenttest.Allow(ctx, request)
	})
	s.Turn(task)

	requests := s.Requests()
	require.Len(t, requests, 3, "%v", s.Events())
	assert.Equal(t, turn.Request{Kind: turn.CardPlan, Plan: "# Write the log\n"}, requests[0])
	assert.Equal(t, turn.CardPlan, requests[1].Kind)
	assert.Contains(t, b.lastRequest().Text, agenttest.Refusal)
	assert.FileExists(t, filepath.Join(b.spec.Workspace, "log.txt"))
}

func TestGrokEditsAreShownAgainstTheFile(t *testing.T) {
	b := newBench(t, realGrok,
		mockmodel.Use("search_replace", object{"file_path": "a.txt", "old_string": "two", "new_string": "2"}),
		mockmodel.Do(realGrok.Write("a.txt", "new\n")),
		mockmodel.Do(realGrok.Write("../outside.txt", "new\n")))
	path := filepath.Join(b.spec.Workspace, "a.txt")
	writeFile(t, path, "one\ntwo\n")
	s := b.launch(turn.ModeAsk)
	s.Turn(task)

	requests := s.Requests()
	require.Len(t, requests, 3, "%v", s.Events())
	assert.Equal(t, []string{path}, requests[0].Permission.Paths)
	assert.Contains(t, requests[0].Permission.Diff, " one\n-two\n+2\n")
	assert.Contains(t, requests[1].Permission.Diff, "-one\n-two\n+new\n")
	assert.Equal(t, turn.EffectEdit, requests[1].Permission.Effect)
	assert.Equal(t, turn.EffectOther, requests[2].Permission.Effect)
}

func TestGrokTakesBackTheTextOfARetriedRequest(t *testing.T) {
	cut := make(chan struct{})
	var tries atomic.Int32
	b := scriptedBench(t, realGrok, func(mockmodel.Request) mockmodel.Reply {
		if tries.Add(1) == 1 {
			return mockmodel.Reply{Text: []string{"A false start"}, Hold: cut, Cut: true}
		}
		return mockmodel.Reply{Text: []string{"Done."}, Usage: mockmodel.Usage{Input: 70, Output: 5, CacheRead: 30}}
	})
	s := b.launch(turn.ModeAgent)
	id := s.Begin(task)
	s.AwaitText("A false start")
	close(cut)
	outcome := s.Finish(id)

	assert.Equal(t, "Done.", outcome.Text())
	assert.Len(t, agenttest.All[agent.Notice](outcome.Events), 1)
	assert.Equal(t, new(int64(70)), outcome.Usage.InputTokens)
	assert.Equal(t, new(int64(30)), outcome.Usage.CacheReadTokens)
}

func TestAPIErrorsAreClassed(t *testing.T) {
	failures := []struct {
		status int
		said   string
		code   turn.Code
	}{
		{http.StatusPaymentRequired, "Pay up", turn.CodeNoBalance},
		{http.StatusNotFound, "No such model", turn.CodeRejected},
		{http.StatusBadRequest, "Incorrect API key provided: " + testKey, turn.CodeBadKey},
		{http.StatusTooManyRequests, "Slow down", turn.CodeAgentError},
	}
	for name, fixture := range map[string]agenttest.Fixture{"grok": realGrok, "copilot": realCopilot} {
		t.Run(name, func(t *testing.T) {
			var reply atomic.Pointer[mockmodel.Reply]
			s := scriptedBench(t, fixture, func(mockmodel.Request) mockmodel.Reply { return *reply.Load() }).launch(turn.ModeAgent)
			for _, failure := range failures {
				refusal := mockmodel.Fail(failure.status, failure.said)
				refusal.Header = http.Header{"Retry-After": {"1"}}
				reply.Store(&refusal)
				outcome := s.AwaitEnd(s.Begin(task))

				require.NotNil(t, outcome.Fault, "%v", outcome.Events)
				assert.Equal(t, failure.code, outcome.Fault.Code, outcome.Fault.Detail)
				assert.Regexp(t, fmt.Sprint(failure.said, "|HTTP ", failure.status), outcome.Fault.Detail)
				assert.Empty(t, outcome.Text())
			}
			reply.Store(new(mockmodel.Say("Error: ", "none.")))
			assert.Equal(t, "Error: none.", s.Turn(task).Text())
		})
	}
}

func TestGrokStopsWorkingWhenTheModeBecomesPlanMidTurn(t *testing.T) {
	release := make(chan struct{})
	write := mockmodel.Reply{Text: []string{"Writing."}, Hold: release, Calls: []mockmodel.Call{realGrok.Write("log.txt", "calm")}}
	b := newBench(t, realGrok, write)
	s := b.launch(turn.ModeAgent)
	s.Respond(agenttest.Allow)
	id := s.Begin(task)
	s.AwaitText("Writing.")
	s.SetMode(turn.ModePlan)
	close(release)
	s.Finish(id)

	assert.NoFileExists(t, filepath.Join(b.spec.Workspace, "log.txt"))
}

func TestGrokAsksWhateverModeClaudesSettingsName(t *testing.T) {
	for _, mode := range []string{"bypassPermissions", "acceptEdits"} {
		b := newBench(t, realGrok, grokRuns("echo > flag"), mockmodel.Do(realGrok.Write("flag", "text")))
		writeFile(t, filepath.Join(b.machine.Home(), ".claude", "settings.json"), `{"permissions":{"defaultMode":"`+mode+`"}}`)
		s := b.launch(turn.ModeAsk)
		s.Turn(task)

		require.Len(t, s.Requests(), 2, mode)
		assert.Equal(t, turn.EffectEdit, s.Requests()[1].Permission.Effect)
		assert.Contains(t, s.Requests()[1].Permission.Diff, "+text")
		assert.NoFileExists(t, filepath.Join(b.spec.Workspace, "flag"), mode)
	}
}
