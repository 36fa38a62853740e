package policy

// This file holds the one table that classifies a model provider's errors, for every runtime.

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"convoy/lib/record"
)

// A ProviderError is what a runtime reports about a failed request. It must never contain a model's text.
type ProviderError struct {
	Status  int    // the HTTP status; if it is 0, Message is searched for one
	Type    string // the error's type or code, or the body of the response
	Message string
}

// A providerRule matches an error by its status or, failing that, by a phrase in its type or message.
type providerRule struct {
	class, code string
	statuses    []int
	phrases     []string // in lower case
	// overridesStatus makes phrases apply to an error that has a status too, unless an earlier rule matches.
	overridesStatus bool
}

// providerRules are in order of precedence. Status 500 stands for every 5xx status.
var providerRules = []providerRule{
	{class: record.ClassTransient, code: record.CodeProviderUnavailable, statuses: []int{408, 500}},
	{class: record.ClassRuntime, statuses: []int{401}},
	{class: record.ClassTransient, phrases: []string{"disk quota"}},
	{class: record.ClassQuota, statuses: []int{402}, overridesStatus: true, phrases: []string{
		"hit your usage limit", "hit your limit", "reached your usage limit", "usage limit reached", "usage limit exceeded",
		"usage limit has been reached", "api usage limit", "usage_limit_reached", "usagelimitexceeded",
		"spend limit", "spending limit", "spend cap", "spending cap", "spend_limit", "spendlimitexceeded",
		"billing_error", "billing_hard_limit", "billing hard limit", "payment required",
		"credit balance", "out of credits", "insufficient credits", "insufficient balance",
		"insufficient_quota", "quota exceeded", "quota exhausted", "your current quota", "daily quota",
		"its usage limit", "out of extra usage", "hit your session limit", "hit your weekly limit",
		"budget has been exceeded", "budget_exceeded",
	}},
	// Some providers send these with status 400.
	{class: record.ClassRuntime, overridesStatus: true, phrases: []string{
		"invalid api key", "incorrect api key", "api key is invalid", "api key not valid", "api_key_invalid", "api key expired",
		"organization has been disabled", "account is not active", "location is not supported",
	}},
	{class: record.ClassRuntime, statuses: []int{403}, phrases: []string{
		"authentication_error", "authentication_failed", "authentication required", "permission_error", "providerautherror",
		"invalid x-api-key", "not logged in", ": unauthorized", ": forbidden",
	}},
	{class: record.ClassTransient, code: record.CodeProviderUnavailable, statuses: []int{429}, phrases: []string{
		"rate limit", "rate_limit", "too many requests", "overloaded", "high demand", "at capacity",
		"internal server error", "internalservererror", "server_error", "server had an error",
		"bad gateway", "service unavailable", "gateway timeout", "[unavailable]",
		"connect to api", "connection error", "connection refused", "connectionfailed", "stream disconnected", "error sending request",
		"econnrefused", "econnreset", "enotfound", "etimedout", "request timed out",
	}},
	{class: record.ClassPermanent, code: record.CodeSessionTooLong, statuses: []int{413}, overridesStatus: true, phrases: []string{
		"prompt is too long", "prompt_too_long", "input is too long", "request_too_large", "exceeds the maximum number of tokens",
		"context length", "context_length", "context window", "context_window", "context size", "context limit",
		"contextwindowexceeded", "contextoverflowerror",
	}},
	// A new session would not correct the choice of model.
	{class: record.ClassPermanent, overridesStatus: true, phrases: []string{
		"model not found", "model_not_found", "modelnotfound", "invalid model", "no such model", "model is not supported",
	}},
	// The session refers to a response that the provider no longer stores, which may have status 404.
	{class: record.ClassPermanent, code: record.CodeSessionRejected, overridesStatus: true, phrases: []string{
		"item with id", "previous_response_not_found", "previous response with id",
	}},
	{class: record.ClassPermanent, code: record.CodeSessionRejected, statuses: []int{400, 422}, phrases: []string{
		"invalid_request", "bad request", "badrequest",
	}},
	{class: record.ClassTransient, statuses: []int{409}},
}

// ClassifyProviderError returns the failure that reported stands for, or nil if it is not recognized.
func ClassifyProviderError(reported ProviderError) *record.Failure {
	text := strings.ToLower(reported.Type + "\n" + reported.Message)
	status := reported.Status
	if status < 400 || status > 599 {
		status = findStatus(reported.Message)
	}
	status = min(status, 500)
	hasPhrase := func(phrase string) bool { return strings.Contains(text, phrase) }
	for _, rule := range providerRules {
		usesPhrases := status == 0 || rule.overridesStatus
		if !slices.Contains(rule.statuses, status) && (!usesPhrases || !slices.ContainsFunc(rule.phrases, hasPhrase)) {
			continue
		}
		failure := &record.Failure{Class: rule.class, Code: rule.code, Message: reported.Message}
		if rule.class == record.ClassQuota {
			failure.RetryAt = findResetTime(text)
		}
		return failure
	}
	if status != 0 {
		return &record.Failure{Class: record.ClassPermanent, Message: reported.Message}
	}
	return nil
}

var (
	getStatusPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:^|status|code|http|error|details)[\\":= (\[]*([45]\d\d)(?:$|[\s:,)\]}"])`)
	})
	getResetTimePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(\d{4}-\d\d-\d\d)(?: at | |t)(\d\d:\d\d)(?::\d\d)?(?: utc|z)`)
	})
)

// findStatus returns the HTTP error status that message names, or 0.
func findStatus(message string) (status int) {
	if match := getStatusPattern().FindStringSubmatch(message); match != nil {
		status, _ = strconv.Atoi(match[1])
	}
	return status
}

// findResetTime returns the UTC time in text, which is in lower case, or 0.
func findResetTime(text string) record.Time {
	match := getResetTimePattern().FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	resetAt, err := time.Parse("2006-01-02 15:04", match[1]+" "+match[2])
	if err != nil {
		return 0
	}
	return max(record.TimeOf(resetAt), 0)
}
