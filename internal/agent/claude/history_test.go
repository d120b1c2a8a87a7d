package claude_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

// refusing answers a request that holds the text with an error.
func refusing(text string, status int, message string, otherwise play) mockmodel.Script {
	return func(request mockmodel.Request) mockmodel.Reply {
		if strings.Contains(request.Text, text) {
			return mockmodel.Fail(status, message)
		}
		return otherwise.Script(request)
	}
}

const tooLong = "prompt is too long: 250000 tokens > 200000 maximum"

func TestARejectedPromptLeavesTheHistory(t *testing.T) {
	cargo := strings.Repeat("ballast ", 114_000)
	for name, c := range map[string]struct {
		status                  int
		message, prompt, detail string
	}{
		"too long":              {400, tooLong, cargo, "message is too long"},
		"too large":             {413, "Request too large", cargo, "message is too long"},
		"too long for DeepSeek": {400, "This model's maximum context length is 131072 tokens.", cargo, "message is too long"},
		"for its content":       {400, "Content Exists Risk", cargo[:20], "Content Exists Risk"},
	} {
		t.Run(name, func(t *testing.T) {
			r := onKey.rig(t, refusing("ballast ballast", c.status, c.message, nil))
			s := r.trusting()
			s.Turn("First.")
			for _, relaunch := range []bool{false, true} {
				outcome := s.AwaitEnd(s.Begin(c.prompt))
				fault := outcome.Fault
				require.NotNil(t, fault)
				assert.Empty(t, notices(outcome.Events))
				assert.Equal(t, turn.CodeRejected, fault.Code)
				assert.Contains(t, fault.Detail, c.detail)
				assert.False(t, fault.SpoilsSession)
				if relaunch {
					s = s.Relaunch()
					assert.True(t, s.Start.Resumed)
				}
				s.Turn("Next.")
				assert.Contains(t, r.lastRequest().Text, "First.")
			}
		})
	}
}

func TestAHistoryThatCannotBeMendedSpoilsTheSession(t *testing.T) {
	t.Run("as it has outgrown the window", func(t *testing.T) {
		s := onKey.rig(t, refusing("Verbose reply", 400, tooLong, play{"First.": {mockmodel.Say("Verbose reply")}})).trusting()
		s.Turn("First.")
		fault := failure(t, s, "Short.")
		assert.True(t, fault.SpoilsSession)
		assert.Contains(t, fault.Detail, "outgrown")
	})
	t.Run("as an earlier turn is refused", func(t *testing.T) {
		s := onKey.rig(t, refusing("Odd reply", 400, "Invalid block", play{"First.": {mockmodel.Say("Odd reply")}})).trusting()
		s.Turn("First.")
		assert.False(t, failure(t, s, "Second.").SpoilsSession)
		assert.True(t, failure(t, s, "Third.").SpoilsSession)
	})
	t.Run("as a tool's result is refused", func(t *testing.T) {
		s := onKey.rig(t, refusing("RISKY", 400, "Invalid block", play{"Work.": {mockmodel.Do(bash("echo risky | tr a-z A-Z"))}})).trusting()
		s.Turn("First.")
		assert.True(t, failure(t, s, "Work.").SpoilsSession)
	})
}
