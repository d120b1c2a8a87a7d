package acp

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oar-relay/oar/internal/turn"
)

func TestRunningTotalsBecomeOneTurnsUsage(t *testing.T) {
	for hasPast, first := range map[bool]turn.Usage{
		false: {InputTokens: new(int64(100)), OutputTokens: new(int64(10)), CostUSD: new(0.5)},
		true:  {},
	} {
		m := newMeter(hasPast)
		m.priced(&cost{0.5, "USD"}, true)
		assert.Equal(t, first, m.read(&totals{InputTokens: 100, OutputTokens: 10}))

		m.priced(&cost{0.75, "USD"}, true)
		assert.Equal(t, turn.Usage{InputTokens: new(int64(30)), OutputTokens: new(int64(5)), CostUSD: new(0.25)},
			m.read(&totals{InputTokens: 130, OutputTokens: 15}))

		m.priced(&cost{9, "EUR"}, true)
		assert.Zero(t, m.read(nil))
	}
}

func TestInputLeavesOutCachedTokens(t *testing.T) {
	cached := new(int64(30))
	assert.Equal(t, int64(70), *totals{InputTokens: 100, OutputTokens: 10, CachedReadTokens: cached, TotalTokens: 110}.usage().InputTokens)
	assert.Equal(t, int64(70), *totals{InputTokens: 70, OutputTokens: 10, CachedReadTokens: cached, TotalTokens: 110}.usage().InputTokens)
}
