package claude_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func TestCostComesWhileTheTurnRunsAndAddsUp(t *testing.T) {
	usage := mockmodel.Usage{Input: 10_000, Output: 9000, CacheRead: 5000, CacheWrite: 3000}
	r := onKey.rig(t, play{"Work.": {{Calls: []mockmodel.Call{bash(awaiting("go"))}, Usage: usage}}}.Script)
	s := r.trusting()
	id := s.Begin("Work.")
	assert.Positive(t, *agenttest.Await(s.Host, func(e agent.Spent) bool { return e.Usage.CostUSD != nil }).Usage.CostUSD)
	put(t, r.workspace, "go", "")
	spent := s.Finish(id).Usage

	assert.Equal(t,
		mockmodel.Usage{Input: 10_100, Output: 9010, CacheRead: 5000, CacheWrite: 3000},
		mockmodel.Usage{Input: *spent.InputTokens, Output: *spent.OutputTokens, CacheRead: *spent.CacheReadTokens, CacheWrite: *spent.CacheWriteTokens})
	assert.Contains(t, s.Turn("/cost").Text(), fmt.Sprintf("$%.4f", *spent.CostUSD), "Claude Code's own sum")
}

func TestCostCoversOneTurnAndIsNeverGuessed(t *testing.T) {
	t.Run("after a resume or /clear", func(t *testing.T) {
		s := onKey.rig(t, play{}.Script).trusting()
		first := s.Turn("One.").Usage
		require.NotNil(t, first.CostUSD)
		s = s.Relaunch()
		resumed := s.Turn("Two.")
		s.Turn("/clear")
		for _, outcome := range []agenttest.Outcome{resumed, s.Turn("Three.")} {
			assert.Equal(t, first.InputTokens, outcome.Usage.InputTokens)
			assert.InEpsilon(t, *first.CostUSD, *outcome.Usage.CostUSD, 1e-9)
			for _, spent := range agenttest.All[agent.Spent](outcome.Events) {
				assert.GreaterOrEqual(t, *spent.Usage.InputTokens, int64(0), "an estimate was too high")
			}
		}
	})
	t.Run("on DeepSeek", func(t *testing.T) {
		usage := onDeepSeek.rig(t, play{}.Script).launch(turn.ModeAgent).Turn("One.").Usage
		assert.NotNil(t, usage.InputTokens)
		assert.Nil(t, usage.CostUSD)
	})
}
