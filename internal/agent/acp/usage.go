package acp

import "github.com/oar-relay/oar/internal/turn"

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

// A meter turns a session's running totals into what each prompt spent.
type meter struct {
	// last holds the figures at the previous reading. One that is nil is not known.
	last turn.Usage
	cost *float64
}

// newMeter starts from zero, unless the session has a past that its totals may or may not include.
func newMeter(hasPast bool) meter {
	if hasPast {
		return meter{}
	}
	zero := new(int64)
	return meter{last: turn.Usage{InputTokens: zero, OutputTokens: zero, CacheReadTokens: zero, CacheWriteTokens: zero, CostUSD: new(float64)}}
}

func (m *meter) priced(total *cost, inTurn bool) {
	switch {
	case total == nil || total.Currency != "USD":
	case inTurn || m.last.CostUSD != nil:
		m.cost = &total.Amount
	default:
		m.last.CostUSD = &total.Amount
	}
}

func (m *meter) read(tokens *totals) turn.Usage {
	var now turn.Usage
	if tokens != nil {
		now = tokens.usage()
	}
	now.CostUSD, m.cost = m.cost, nil
	return turn.Usage{
		InputTokens:      advance(&m.last.InputTokens, now.InputTokens),
		OutputTokens:     advance(&m.last.OutputTokens, now.OutputTokens),
		CacheReadTokens:  advance(&m.last.CacheReadTokens, now.CacheReadTokens),
		CacheWriteTokens: advance(&m.last.CacheWriteTokens, now.CacheWriteTokens),
		CostUSD:          advance(&m.last.CostUSD, now.CostUSD),
	}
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
