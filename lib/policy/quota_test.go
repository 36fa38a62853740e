package policy

import (
	"reflect"
	"testing"

	"convoy/lib/record"
)

func TestDecideQuotaAction(t *testing.T) {
	fallback := record.Settings{Fallback: "codex"}
	for name, test := range map[string]struct {
		input    QuotaInput
		expected QuotaAction
	}{
		"no fallback":             {QuotaInput{}, QuotaWait},
		"--fail-on-quota":         {QuotaInput{Settings: record.Settings{FailOnQuota: true}}, QuotaFail},
		"fallback resets earlier": {QuotaInput{Settings: fallback, FallbackRunnable: true, FallbackResetAt: 9}, QuotaSwitch},
		"fallback resets with it": {QuotaInput{Settings: fallback, FallbackRunnable: true, FallbackResetAt: 10}, QuotaWait},
		"fallback cannot run":     {QuotaInput{Settings: fallback}, QuotaWait},
		"check has no fallback":   {QuotaInput{Settings: fallback, FallbackRunnable: true, Phase: record.PhaseCheck}, QuotaWait},
	} {
		test.input.ResetAt = 10
		if actual := DecideQuotaAction(test.input); actual != test.expected {
			t.Errorf("%s: expected action %d, actual %d", name, test.expected, actual)
		}
	}
}

func TestSwapRuntimesRestoresPrimarySettings(t *testing.T) {
	primary := record.Settings{Runtime: "claude-code", Fallback: "codex", Model: "opus", Args: []string{"--flag"}}
	swapped := SwapRuntimes(primary)
	if !IsOnFallback(swapped) || swapped.Runtime != "codex" || swapped.Model != "" || swapped.Args != nil {
		t.Errorf("expected codex without a model or arguments, actual %+v", swapped)
	}
	if actual := SwapRuntimes(swapped); !reflect.DeepEqual(actual, primary) {
		t.Errorf("expected %+v, actual %+v", primary, actual)
	}
}

func TestSpentBudgetStopsAllButChecks(t *testing.T) {
	budget := Budget{MaxCostUSD: 1, Used: record.Usage{CostUSD: 1}}
	for phase, expected := range map[record.Phase]bool{record.PhaseTurn: true, record.PhaseFix: true, record.PhaseCheck: false} {
		if actual := budget.CheckBeforeRun(phase); (actual != nil) != expected {
			t.Errorf("phase %s: expected a failure = %v, actual %v", phase, expected, actual)
		}
	}
}
