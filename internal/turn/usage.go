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

// A FileChange is one file that a turn changed in a git workspace.
type FileChange struct {
	Path   string `json:"path" doc:"Relative to the workspace."`
	Change string `json:"change" enum:"added,modified,deleted"`
}
