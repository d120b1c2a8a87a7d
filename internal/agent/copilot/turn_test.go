package copilot_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func TestModelRequestsAndToolsAreBracketedForTheSilenceWatch(t *testing.T) {
	t.Parallel()
	cached := mockmodel.Usage{Input: 70, CacheRead: 30, Output: 5}
	_, s := start(t, openAI, play{"Sound.": {
		{Calls: []mockmodel.Call{shell("echo deep")}, Usage: cached}, {Text: []string{"Deep."}, Usage: cached},
	}})
	outcome := s.Turn("Sound.")

	var phases []string
	for _, event := range outcome.Events {
		switch e := event.(type) {
		case agent.ModelRequest:
			phases = append(phases, fmt.Sprint("model ", e.Open))
		case agent.ToolStarted:
			phases = append(phases, "tool true")
		case agent.ToolEnded:
			phases = append(phases, "tool false")
		case agent.Alive:
			if len(phases) > 0 && phases[len(phases)-1] == "tool true" {
				phases = append(phases, "output")
			}
		}
	}
	assert.Equal(t, []string{"model true", "model false", "tool true", "output", "tool false", "model true", "model false"}, phases)
	assert.Equal(t, turn.Usage{
		InputTokens: new(int64(140)), CacheReadTokens: new(int64(60)), CacheWriteTokens: new(int64(0)), OutputTokens: new(int64(10)),
	}, outcome.Usage)
}

func TestAReplyThatBreaksOffIsTakenBack(t *testing.T) {
	t.Parallel()
	var tried atomic.Bool
	cut := make(chan struct{})
	s := newRig(t, openAI, func(mockmodel.Request) mockmodel.Reply {
		if tried.Swap(true) {
			return mockmodel.Say("Fair winds.")
		}
		return mockmodel.Reply{Text: []string{"Föul"}, Hold: cut, Cut: true}
	}).launch(turn.ModeAgent)
	id := s.Begin("Forecast.")
	s.AwaitText("Föul")
	close(cut)

	assert.Equal(t, "Fair winds.", s.Finish(id).Text())
}

func TestAStopRightAfterThePromptEndsThatTurnAlone(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		_, s := start(t, fixture, play{"Drone on.": {{Wait: mockmodel.Forever}}, "Report.": {mockmodel.Say("Dry.")}})
		for range 5 {
			id := s.Begin("Drone on.")
			s.Interrupt(id)
			s.Finish(id)
			assert.Equal(t, "Dry.", s.Turn("Report.").Text())
		}
		assert.Empty(t, agenttest.All[agent.Continued](s.Events()))
	})
}

func TestCompactionIsBracketedAndCounted(t *testing.T) {
	t.Parallel()
	r := newRig(t, login, func(request mockmodel.Request) mockmodel.Reply {
		return mockmodel.Reply{Text: []string{"Noted."}, Usage: mockmodel.Usage{Input: int64(len(request.Body) / 4), Output: 2}}
	})
	r.machine.Env["COPILOT_PROVIDER_MAX_PROMPT_TOKENS"] = "30000"
	s := r.launch(turn.ModeAgent)
	for range 6 {
		assert.Equal(t, "Noted.", s.Turn(strings.Repeat("one wave after another ", 1000)).Text())
	}

	agenttest.Await(s.Host, func(c agent.Compaction) bool { return !c.Active })
	assert.Equal(t, []agent.Compaction{{Active: true}, {}}, agenttest.All[agent.Compaction](s.Events())[:2])
	assert.Empty(t, agenttest.All[agent.Continued](s.Events()))
	s.Until("each request's tokens, once", func() bool { return *s.Events().Usage().OutputTokens == int64(2*len(r.model.Requests())) })
}

func TestRefusalsAreClassedWithoutWaitingForRetries(t *testing.T) {
	t.Parallel()
	refusals := []struct {
		status int
		code   string
		want   turn.Code
	}{
		{http.StatusTooManyRequests, "insufficient_quota", turn.CodeNoBalance},
		{http.StatusPaymentRequired, "unpaid", turn.CodeNoBalance},
		{http.StatusTooManyRequests, "user_weekly_rate_limited", turn.CodeUsageLimit},
		{http.StatusNotFound, "model_not_found", turn.CodeRejected},
		{http.StatusTeapot, "teapot", turn.CodeAgentError},
	}
	p := play{"Report.": {mockmodel.Say("Dry.")}}
	for _, refusal := range refusals {
		body := fmt.Sprintf(`{"error": {"code": %q, "message": "Not today"}}`, refusal.code)
		p[refusal.code] = []mockmodel.Reply{{Status: refusal.status, Body: body}}
	}
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r, s := start(t, fixture, p)
		for _, refusal := range refusals {
			before := len(r.model.Requests())
			fault := s.AwaitEnd(s.Begin(refusal.code)).Fault
			require.NotNil(t, fault, refusal.code)
			assert.Equal(t, refusal.want, fault.Code, fault.Detail)
			assert.Contains(t, fault.Detail, "Not today")
			assert.Less(t, len(r.model.Requests())-before, 6, "tries after %s", refusal.code)
		}
		assert.Equal(t, "Dry.", s.Turn("Report.").Text())
		assert.Empty(t, agenttest.All[agent.Continued](s.Events()))
	})
}

func TestOnlyASessionWithAReadableHistoryCountsAsResumed(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r, s := start(t, fixture, nil)
		s = s.Relaunch()
		assert.False(t, s.Start.Resumed, "it was never prompted")
		s.Turn("Report.")
		s.Close()

		writeFile(t, r.home("session-state", s.Handle(), "events.jsonl"), "{\"type\":\"user.message\" torn\n{}\n")
		s = s.Relaunch()
		assert.False(t, s.Start.Resumed, "its log is damaged")
		s.Turn("Report.")
	})
}

func TestOutputThatTheCLIMovesToAFileKeepsBothEnds(t *testing.T) {
	t.Parallel()
	_, s := start(t, login, play{"Read.": {mockmodel.Do(shell("seq 1 3000000; exit 3")), mockmodel.Use("relay-ask_user", object{"question": "Well?"})}})
	s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
		if request.Kind == turn.CardQuestion {
			return agenttest.Choose("First\n"+strings.Repeat("and so on\n", 10_000)+"last")(ctx, request)
		}
		return agenttest.Allow(ctx, request)
	})
	ended := agenttest.All[agent.ToolEnded](s.Turn("Read.").Events)

	require.Len(t, ended, 2)
	assert.True(t, ended[0].Failed)
	assert.Regexp(t, `(?s)^1\n2\n.*\n3000000\n.*exit code 3>$`, ended[0].Output)
	assert.Less(t, len(ended[0].Output), 1<<20)
	assert.Regexp(t, `(?s)^First\n.*last$`, ended[1].Output)
}
