package transcript

import (
	"cmp"

	"convoy/lib/record"
)

// FormatUsageCost formats the cost of usage as FormatCost does, or as $1.23+ if it is incomplete.
func FormatUsageCost(usage record.Usage) string {
	if usage.CostIncomplete {
		return cmp.Or(FormatCost(usage.CostUSD), "$0") + "+"
	}
	return FormatCost(usage.CostUSD)
}
