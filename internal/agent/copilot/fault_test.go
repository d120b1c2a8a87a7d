package copilot_test

import (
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

func failsWith(t *testing.T, s *agenttest.Session, prompt string, code turn.Code) *turn.Fault {
	t.Helper()
	outcome := s.AwaitEnd(s.Begin(prompt))
	require.NotNil(t, outcome.Fault, "the turn succeeded:%v", outcome.Events)
	require.Equal(t, code, outcome.Fault.Code, outcome.Fault.Detail)
	return outcome.Fault
}

func TestAReplyThatIsContinuedPastTheTokenLimitIsWhole(t *testing.T) {
	t.Parallel()
	_, s := start(t, openAI, play{
		"Forecast.":       {{Text: []string{"Fair"}, Truncated: true}},
		"Please continue": {mockmodel.Say(" winds.")},
	})
	assert.Equal(t, "Fair winds.", s.Turn("Forecast.").Text())
}

func TestAContentFilterCutsTheTurnShort(t *testing.T) {
	t.Parallel()
	const filtered = `{"id": "x", "choices": [{"index": 0, "message": {"role": "assistant", "content": "Blast"}, "finish_reason": "content_filter"}]}`
	_, s := start(t, openAI, play{"Curse.": {{Status: http.StatusOK, Body: filtered}}, "Report.": {mockmodel.Say("Dry.")}})

	assert.Contains(t, failsWith(t, s, "Curse.", turn.CodeCutShort).Detail, "content filter")
	assert.Equal(t, "Dry.", s.Turn("Report.").Text())
}

func TestRetriesAndTheirFaultNameTheEndpointsLastError(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	s := newRig(t, openAI, func(mockmodel.Request) mockmodel.Reply {
		reply := mockmodel.Fail(http.StatusServiceUnavailable, "Becalmed")
		if tries.Add(1) > 1 {
			reply = mockmodel.Fail(529, "Swamped")
		}
		reply.Header = http.Header{"Retry-After": {"0"}}
		return reply
	}).launch(turn.ModeAgent)

	assert.Regexp(t, "529.*Swamped", failsWith(t, s, "Report.", turn.CodeAgentError).Detail)
	assert.Regexp(t, "503.*Becalmed", agenttest.Await[agent.Notice](s.Host, nil).Text)
}

// A model whose window is smaller than the CLI thinks is the one to refuse.
func TestWhatTheEndpointRefusesDoesNotFailTheNextPrompt(t *testing.T) {
	t.Parallel()
	tooLong := mockmodel.Fail(http.StatusBadRequest, "This model's maximum context length is 32768 tokens.")
	p := play{"Bail.": {inBackground(awaitGate), mockmodel.Say("Bailing.")}, "Load.": {mockmodel.Do(shell("echo ballast"))}, "Report.": {mockmodel.Say("Dry.")}}
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r := newRig(t, fixture, func(request mockmodel.Request) mockmodel.Reply {
			switch {
			case strings.Contains(request.Text, "ballast"):
				return tooLong
			case strings.Contains(request.Text, "Curse."):
				return mockmodel.Fail(http.StatusBadRequest, "The prompt was filtered.")
			}
			return p.script(request)
		})
		s := r.launch(turn.ModeAgent)
		s.Turn("Bail.")
		for _, refused := range []string{strings.Repeat("ballast ", 20_000), "Curse."} {
			assert.False(t, failsWith(t, s, refused, turn.CodeRejected).SpoilsSession)
			assert.Equal(t, "Dry.", s.Turn("Report.").Text())
			assert.Contains(t, r.lastRequest().Text, "Bailing.")
		}
		assert.Empty(t, agenttest.All[agent.TaskEnded](s.Events()))

		assert.True(t, failsWith(t, s, "Load.", turn.CodeRejected).SpoilsSession, "it is the history that has grown too long")
	})
}
