package policy

import (
	"strings"
	"testing"
	"time"

	"convoy/lib/record"
)

func TestClassifyProviderError(t *testing.T) {
	for expected, errors := range map[string][]ProviderError{
		"quota": {
			{Status: 402},
			{Status: 400, Type: "invalid_request", Message: "You have reached your specified API usage limits."},
			{Status: 400, Message: "Your credit balance is too low"},
			{Status: 429, Type: `{"code":"insufficient_quota"}`},
			{Status: 403, Message: "Your team has reached its monthly spending limit"},
			{Message: "unexpected status 402 Payment Required"},
			{Message: "You've hit your usage limit"},
			{Status: 400, Message: "You're out of extra usage."},
			{Status: 400, Type: "budget_exceeded", Message: "Budget has been exceeded! Current cost: 10.2"},
		},
		"runtime": {
			{Status: 401}, {Status: 403}, {Message: `Internal error {"details":"401 no"}`}, {Message: "Incorrect API key provided"},
			{Status: 400, Message: "API key not valid. Please pass a valid API key."},
			{Status: 400, Type: "invalid_request_error", Message: "This organization has been disabled."},
		},
		"transient provider-unavailable": {
			{Status: 429}, {Status: 500, Message: "usage limit reached"}, {Status: 529},
			{Status: 429, Message: "Server is temporarily limiting requests (not your usage limit)"},
			{Status: -32603, Message: "Internal error: Overloaded"},
			{Message: "exceeded retry limit, last status: 429"},
		},
		"permanent session-too-long": {{Status: 413}, {Status: 400, Message: "prompt is too long: 210000 tokens"}, {Type: "contextWindowExceeded"}},
		"permanent session-rejected": {
			{Status: 400, Message: "the tool rate_limit is invalid"}, {Message: `{"type":"invalid_request_error"}`},
			{Status: 422}, {Status: 404, Message: "Item with id 'rs_1' not found."},
		},
		"permanent":    {{Status: 404}, {Status: 400, Message: "invalid model: x"}},
		"transient":    {{Status: 409}, {Message: "write: Disk quota exceeded"}},
		"unrecognized": {{}, {Message: "I documented the usage limit and the quota"}, {Message: "error at line 402"}, {Message: "error 4021"}},
	} {
		for _, reported := range errors {
			actual := "unrecognized"
			if failure := ClassifyProviderError(reported); failure != nil {
				actual = strings.TrimSpace(failure.Class + " " + failure.Code)
			}
			if actual != expected {
				t.Errorf("%+v: expected %s, actual %s", reported, expected, actual)
			}
		}
	}
}

func TestSpendLimitHasResetTime(t *testing.T) {
	reported := ProviderError{Status: 400, Message: "You have reached your API usage limits. You will regain access on 2031-02-01 at 00:00 UTC."}
	expected := record.TimeOf(time.Date(2031, 2, 1, 0, 0, 0, 0, time.UTC))
	if actual := ClassifyProviderError(reported).RetryAt; actual != expected {
		t.Errorf("expected RetryAt %d, actual %d", expected, actual)
	}
}
