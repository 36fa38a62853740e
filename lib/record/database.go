package record

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"convoy/lib/exitcode"
)

// malformedURLRegexp matches a PostgreSQL URL with a typo in its "://", and a libpq connection string
// such as "host=… password=…". Treating either as a file name would create a local database
// that no other machine can use.
var malformedURLRegexp = regexp.MustCompile(`(?i)^\s*(postgres(ql)?(//|:/?([^/]|$))|(\w+=\S*\s+)*(host|hostaddr|dbname|user|password|service)\s*=)`)

// IsDatabaseURL reports whether database is intended as the address of a server rather than a file path.
func IsDatabaseURL(database string) bool {
	scheme, _, found := strings.Cut(database, "://")
	return found && !strings.Contains(scheme, "/") || malformedURLRegexp.MatchString(database)
}

// RedactDatabaseName returns database without its passwords, for use in messages and records.
// It does not use url.Parse, because the password in a malformed URL must be removed too.
func RedactDatabaseName(database string) string {
	if !IsDatabaseURL(database) {
		return database
	}
	if malformedURLRegexp.MatchString(database) { // the password could be at any position
		return "(not a URL)"
	}
	scheme, rest, _ := strings.Cut(database, "://")
	if before, query, found := strings.Cut(rest, "?"); found {
		params := strings.Split(query, "&")
		params = slices.DeleteFunc(params, func(param string) bool {
			name, _, _ := strings.Cut(param, "=")
			name, _ = url.QueryUnescape(name)
			return strings.HasSuffix(strings.ToLower(name), "password")
		})
		rest = strings.TrimSuffix(before+"?"+strings.Join(params, "&"), "?")
	}
	if atIndex := strings.LastIndexByte(rest, '@'); atIndex >= 0 {
		user, _, _ := strings.Cut(rest[:atIndex], ":")
		rest = user + rest[atIndex:]
	}
	return scheme + "://" + rest
}

// OmittedValue replaces an environment variable's value in a dump without secrets.
// It cannot equal a real value, because it contains NUL.
const OmittedValue = "\x00left out"

// ValidateRestoredEnv returns a usage error if env has any OmittedValue from a restored dump.
func ValidateRestoredEnv(env map[string]string) error {
	var names []string
	for name, value := range env {
		if value == OmittedValue {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return exitcode.Usage.Errorf("the database was restored from a dump without the value of %s", strings.Join(names, ", ")).
		Hintf("pass the value to convoy-retry or convoy-schedule add, with --env %s", strings.Join(names, " --env "))
}
