package chat

// This file selects the server and the API key. A key is sent only to a server that its owner
// intended: a thread that sets its own key never uses the worker's key, and the worker's key
// is never sent to a URL that a thread sets.

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"convoy/lib/record"
)

// The environment variables that select a custom Chat Completions server.
const (
	URLVariable = "CONVOY_AGENT_URL"
	KeyVariable = "CONVOY_AGENT_KEY"
)

const (
	vercelGatewayURL = "https://ai-gateway.vercel.sh/v1"
	openRouterURL    = "https://openrouter.ai/api/v1"
)

// providers lists the known providers, in the order in which their keys are looked up.
var providers = []Endpoint{
	{URL: vercelGatewayURL, KeyVariable: "AI_GATEWAY_API_KEY"},
	{URL: vercelGatewayURL, KeyVariable: "VERCEL_OIDC_TOKEN"},
	{URL: openRouterURL, KeyVariable: "OPENROUTER_API_KEY"},
}

// An Endpoint is a server and its API key.
type Endpoint struct {
	URL         string
	Key         string // may be empty
	KeyVariable string // the variable that Key was read from
	ThreadOwned bool   // the thread configured the endpoint, so its failures must not block other threads
}

// IsKeyVariable reports whether the named environment variable holds a model's API key.
func IsKeyVariable(name string) bool {
	return name == KeyVariable || slices.ContainsFunc(providers, func(p Endpoint) bool { return p.KeyVariable == name })
}

// SelectEndpoint selects the endpoint from the environment. threadVariables names the variables
// that the thread set; all others are the worker's.
func SelectEndpoint(getenv func(string) string, threadVariables []string) (Endpoint, error) {
	threadSetsURL := slices.Contains(threadVariables, URLVariable)
	threadOwned := threadSetsURL || slices.ContainsFunc(threadVariables, IsKeyVariable)
	getKey := func(variable string) string {
		if threadOwned && !slices.Contains(threadVariables, variable) {
			return ""
		}
		return strings.TrimSpace(getenv(variable))
	}

	custom := Endpoint{
		URL:         strings.TrimSpace(getenv(URLVariable)),
		Key:         getKey(KeyVariable),
		KeyVariable: KeyVariable,
		ThreadOwned: threadOwned,
	}
	hasCustomURL := custom.URL != ""
	customURL, err := url.Parse(custom.URL)
	if hasCustomURL && (err != nil || !isValidServerURL(customURL)) {
		return custom, custom.newConfigFailure(URLVariable + " is not a URL such as http://localhost:11434/v1")
	}
	if hasCustomURL && (!threadOwned || custom.Key != "") {
		return custom, nil
	}
	for _, provider := range providers {
		provider.Key = getKey(provider.KeyVariable)
		if provider.Key == "" {
			continue
		}
		provider.ThreadOwned = threadOwned
		if hasCustomURL && (threadSetsURL || isLoopbackURL(customURL)) {
			provider.URL = custom.URL
		}
		return provider, nil
	}
	if hasCustomURL && threadSetsURL {
		return custom, nil
	}
	return custom, custom.newConfigFailure("no API key for a model: set AI_GATEWAY_API_KEY or OPENROUTER_API_KEY, or " +
		URLVariable + " to a server of your own, for the worker or with --env")
}

func isValidServerURL(server *url.URL) bool {
	return server.Host != "" && server.User == nil && (server.Scheme == "http" || server.Scheme == "https")
}

// isLoopbackURL reports whether server is on this machine, where it may be a proxy for a provider.
func isLoopbackURL(server *url.URL) bool {
	address, _ := netip.ParseAddr(server.Hostname())
	return address.IsLoopback() || server.Hostname() == "localhost"
}

// newConfigFailure returns the failure for an endpoint that a user must fix. If the endpoint is
// the worker's, the failure has class runtime, so that another worker may try the thread.
func (e Endpoint) newConfigFailure(message string) *record.Failure {
	if e.ThreadOwned {
		return &record.Failure{Class: record.ClassPermanent, Message: message}
	}
	return &record.Failure{Class: record.ClassRuntime, Message: message}
}

// minSecretKeyLength is the length below which a key is a placeholder, such as "none".
const minSecretKeyLength = 8

// Redact replaces each occurrence of the API key in text with the name of its variable.
func (e Endpoint) Redact(text string) string {
	if len(e.Key) < minSecretKeyLength {
		return text
	}
	return strings.ReplaceAll(text, e.Key, "["+cmp.Or(e.KeyVariable, "key")+"]")
}
