package turn

// Usage is what an agent reported having spent. A figure that it did not report is nil.
type Usage struct {
	InputTokens      *int64   `json:"input_tokens,omitempty" doc:"Input tokens, without those read from or written to a cache."`
	OutputTokens     *int64   `json:"output_tokens,omitempty"`
	CacheReadTokens  *int64   `json:"cache_read_tokens,omitempty"`
	CacheWriteTokens *int64   `json:"cache_write_tokens,omitempty"`
	CostUSD          *float64 `json:"cost_usd,omitempty"`
}

// Plus adds two usages. A figure that neither has stays absent.
func (u Usage) Plus(other Usage) Usage {
	return Usage{
		InputTokens:      sum(u.InputTokens, other.InputTokens),
		OutputTokens:     sum(u.OutputTokens, other.OutputTokens),
		CacheReadTokens:  sum(u.CacheReadTokens, other.CacheReadTokens),
		CacheWriteTokens: sum(u.CacheWriteTokens, other.CacheWriteTokens),
		CostUSD:          sum(u.CostUSD, other.CostUSD),
	}
}

func sum[N int64 | float64](a, b *N) *N {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return new(*a + *b)
}

// Spend adds to the usage of a message and of its conversation.
type Spend struct {
	SeatID
	// Number rises with each Spend of a seat, so that a repeat adds nothing.
	Number int
	// MessageID may name a turn that has ended, if its background work goes on.
	MessageID
	Usage Usage
}

func (c Spend) apply(m *machine) error {
	if err := m.checkSeat(c.SeatID); err != nil || c.Number <= m.Seat.Spends {
		return err
	}
	m.Seat.Spends, m.Totals.Usage = c.Number, m.Totals.Plus(c.Usage)
	if m.Turn != nil && m.Turn.MessageID == string(c.MessageID) {
		m.Turn.Usage = m.Turn.Usage.Plus(c.Usage) // and not on the message, whose event carries all its text
	} else if message := m.lookUp(string(c.MessageID)); message != nil {
		m.change(message.Seq).Usage = message.Usage.Plus(c.Usage)
	}
	return nil
}
