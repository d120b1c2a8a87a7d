package acp

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestRunningTotalsBecomeOneTurnsUsage(t *testing.T) {
	for hasPast, first := range map[bool]turn.Usage{
		false: {InputTokens: new(int64(100)), OutputTokens: new(int64(10))},
		true:  {},
	} {
		m := newMeter(hasPast)
		assert.Equal(t, first, m.tokensSince(totals{InputTokens: 100, OutputTokens: 10}))
		assert.Equal(t, turn.Usage{InputTokens: new(int64(30)), OutputTokens: new(int64(5))}, m.tokensSince(totals{InputTokens: 130, OutputTokens: 15}))
	}
}

func TestCostIsReportedAsItRises(t *testing.T) {
	for hasPast, want := range map[bool]float64{false: 0.75, true: 0.25} {
		host := agenttest.NewHost(t)
		r := inTurn(t, host, dialect{})
		r.meter = newMeter(hasPast)
		for _, total := range []cost{{0.5, "USD"}, {9, "EUR"}, {0.75, "USD"}} {
			r.observeCost(&total)
		}
		assert.Equal(t, turn.Usage{CostUSD: &want}, host.Events().Usage())
	}
}

func TestGrokCountsTheCostOfASubagentOnce(t *testing.T) {
	host, d := agenttest.NewHost(t), dialect{}
	d.addGrok()
	r := inTurn(t, host, d)
	notify := func(session, update string) {
		r.notification("_x.ai/session_notification", []byte(`{"sessionId":"`+session+`","update":`+update+`}`))
	}
	notify("$SESSION", `{"sessionUpdate":"subagent_spawned","child_session_id":"of this turn"}`)
	notify("of this turn", `{"sessionUpdate":"turn_completed","usage":{"costUsdTicks":2500000000}}`)
	notify("of an earlier turn", `{"sessionUpdate":"turn_completed","usage":{"costUsdTicks":10000000000}}`)
	notify("incomplete", `{"sessionUpdate":"turn_completed","usage":{"costUsdTicks":10000000000,"costIsPartial":true}}`)
	notify("$SESSION", `{"sessionUpdate":"turn_completed","usage":{"costUsdTicks":7500000000}}`)

	assert.Equal(t, new(1.75), host.Events().Usage().CostUSD)
}

func TestInputLeavesOutCachedTokens(t *testing.T) {
	cached := new(int64(30))
	assert.Equal(t, int64(70), *totals{InputTokens: 100, OutputTokens: 10, CachedReadTokens: cached, TotalTokens: 110}.usage().InputTokens)
	assert.Equal(t, int64(70), *totals{InputTokens: 70, OutputTokens: 10, CachedReadTokens: cached, TotalTokens: 110}.usage().InputTokens)
}
