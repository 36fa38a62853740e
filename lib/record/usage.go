package record

// Usage counts tokens and cost. InputTokens includes cached tokens, and OutputTokens includes reasoning tokens.
type Usage struct {
	InputTokens       int64   `json:"inputTokens"`
	CachedInputTokens int64   `json:"cachedInputTokens"`
	OutputTokens      int64   `json:"outputTokens"`
	CostUSD           float64 `json:"costUsd,omitempty"`
	// CostIncomplete says that CostUSD is a lower bound, because a run was cut short.
	CostIncomplete bool `json:"costIncomplete,omitempty"`
}

// TotalTokens returns the count that budgets and listings use.
func (u Usage) TotalTokens() int64 { return u.InputTokens + u.OutputTokens }

// Add returns the sum of u and v.
func (u Usage) Add(v Usage) Usage {
	return Usage{
		InputTokens:       addClamped(u.InputTokens, v.InputTokens),
		CachedInputTokens: addClamped(u.CachedInputTokens, v.CachedInputTokens),
		OutputTokens:      addClamped(u.OutputTokens, v.OutputTokens),
		CostUSD:           addClamped(u.CostUSD, v.CostUSD),
		CostIncomplete:    u.CostIncomplete || v.CostIncomplete,
	}
}

// maxUsageValue bounds the values that an agent reports, so that no total overflows.
const maxUsageValue = 1e15

// addClamped returns a+b after clamping each to the range from 0 to maxUsageValue.
func addClamped[N int64 | float64](a, b N) N {
	return min(max(a, 0), maxUsageValue) + min(max(b, 0), maxUsageValue)
}

// Subtract returns u-base, with 0 in each field that would be negative.
func (u Usage) Subtract(base Usage) Usage {
	return Usage{
		InputTokens:       max(0, u.InputTokens-base.InputTokens),
		CachedInputTokens: max(0, u.CachedInputTokens-base.CachedInputTokens),
		OutputTokens:      max(0, u.OutputTokens-base.OutputTokens),
		CostUSD:           max(0, u.CostUSD-base.CostUSD),
		CostIncomplete:    u.CostIncomplete && !base.CostIncomplete,
	}
}
