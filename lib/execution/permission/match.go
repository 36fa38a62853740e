package permission

// This file matches text and URLs against the patterns of rules.

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"convoy/lib/config/rule"
)

// convertPatternToRegexp returns pattern as a regular expression, with wildcardRegexp in place of each wildcard.
func convertPatternToRegexp(pattern, wildcardRegexp string) string {
	literals := rule.SplitPattern(pattern)
	for i := range literals {
		literals[i] = regexp.QuoteMeta(literals[i])
	}
	return strings.Join(literals, wildcardRegexp)
}

// matchRegexp reports whether expression matches all of text. An expression that is not valid UTF-8 matches nothing.
func matchRegexp(expression, text string) bool {
	matched, _ := regexp.MatchString(`(?s)^`+expression+`$`, text)
	return matched
}

// matchText reports whether pattern matches text, where a wildcard matches any characters.
func matchText(pattern, text string) bool {
	return matchRegexp(convertPatternToRegexp(pattern, ".*"), text)
}

// matchURL reports whether pattern matches the URL target. The scheme, host and path are
// matched separately, so that a wildcard in the host cannot match part of the path.
func matchURL(pattern, target string) bool {
	if pattern == "*" {
		return true
	}
	u, err := url.Parse(target)
	if err != nil || isAmbiguousURL(u) {
		return false
	}
	scheme, rest, _ := strings.Cut(pattern, "://")
	host, path, _ := strings.Cut(rest, "/")
	if rest == "*" {
		path = "*"
	}
	return matchText(strings.ToLower(scheme), u.Scheme) &&
		matchText(strings.ToLower(host), strings.ToLower(u.Host)) &&
		matchText("/"+path, u.RequestURI())
}

// isAmbiguousURL reports whether u has a form that clients and servers interpret in different ways.
func isAmbiguousURL(u *url.URL) bool {
	return u.Host == "" ||
		u.User != nil ||
		strings.Contains(u.Path, `\`) ||
		slices.Contains(strings.Split(u.Path, "/"), "..")
}
