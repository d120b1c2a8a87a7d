package acp

import (
	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// totals are token counts, which the protocol adds up over a session.
type totals struct {
	InputTokens, OutputTokens, TotalTokens int64
	CachedReadTokens, CachedWriteTokens    *int64
}

func (t totals) usage() turn.Usage {
	input := t.InputTokens
	// Agents differ on whether input includes cached tokens, and only the total tells.
	if cached := value(t.CachedReadTokens) + value(t.CachedWriteTokens); t.TotalTokens < input+t.OutputTokens+cached {
		input = max(0, input-cached)
	}
	return turn.Usage{
		InputTokens: &input, OutputTokens: &t.OutputTokens,
		CacheReadTokens: t.CachedReadTokens, CacheWriteTokens: t.CachedWriteTokens,
	}
}

type cost struct {
	Amount   float64
	Currency string
}

// A meter keeps anything from being counted twice, as agents report both single requests and totals.
type meter struct {
	// last holds the session's running totals at the previous reading. One that is nil is not known.
	last turn.Usage
	// counted is what was reported request by request, and what the next total will include.
	counted turn.Usage
}

// newMeter starts from zero, unless the session has a past that its totals may or may not include.
func newMeter(hasPast bool) meter {
	if hasPast {
		return meter{}
	}
	zero := new(int64)
	return meter{last: turn.Usage{InputTokens: zero, OutputTokens: zero, CacheReadTokens: zero, CacheWriteTokens: zero, CostUSD: new(float64)}}
}

// tokensSince moves the running totals on, and returns the step.
func (m *meter) tokensSince(tokens totals) turn.Usage {
	now := tokens.usage()
	return turn.Usage{
		InputTokens:      advance(&m.last.InputTokens, now.InputTokens),
		OutputTokens:     advance(&m.last.OutputTokens, now.OutputTokens),
		CacheReadTokens:  advance(&m.last.CacheReadTokens, now.CacheReadTokens),
		CacheWriteTokens: advance(&m.last.CacheWriteTokens, now.CacheWriteTokens),
	}
}

// observeCost reports a rise in the session's cost. One between turns is left for the next.
func (s *session) observeCost(total *cost) {
	if total != nil && total.Currency == "USD" && (s.running() != nil || !s.launched || s.meter.last.CostUSD == nil) {
		s.spend(turn.Usage{CostUSD: advance(&s.meter.last.CostUSD, &total.Amount)}, nil)
	}
}

func (s *session) spend(usage turn.Usage, sub *subagent) {
	if parent, _ := sub.step(); s.launched && usage != (turn.Usage{}) {
		s.host.Emit(agent.Spent{Usage: usage, Parent: parent})
	}
}

// count reports usage that a total will include.
func (s *session) count(usage turn.Usage, sub *subagent) {
	s.meter.counted = s.meter.counted.Plus(usage)
	s.spend(usage, sub)
}

// settleUsage reports what a total has beyond what was counted.
func (s *session) settleUsage(total turn.Usage) {
	counted := s.meter.counted
	s.meter.counted = turn.Usage{}
	s.spend(turn.Usage{
		InputTokens:      beyond(total.InputTokens, counted.InputTokens),
		OutputTokens:     beyond(total.OutputTokens, counted.OutputTokens),
		CacheReadTokens:  beyond(total.CacheReadTokens, counted.CacheReadTokens),
		CacheWriteTokens: beyond(total.CacheWriteTokens, counted.CacheWriteTokens),
		CostUSD:          beyond(total.CostUSD, counted.CostUSD),
	}, nil)
}

func beyond[N int64 | float64](total, counted *N) *N {
	switch {
	case total == nil || counted == nil:
		return total
	case *total <= *counted:
		return nil
	}
	return new(*total - *counted)
}

// advance moves a running total on and returns the step. A total that fell has begun anew.
func advance[N int64 | float64](last **N, now *N) *N {
	before := *last
	if now == nil {
		return nil
	}
	*last = now
	switch {
	case before == nil:
		return nil
	case *now < *before:
		return now
	}
	return new(*now - *before)
}

func value(count *int64) int64 {
	if count == nil {
		return 0
	}
	return *count
}
