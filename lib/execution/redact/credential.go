package redact

import (
	"net/url"
	"slices"
	"strings"
)

// IsCredential reports whether the variable called name may give access to something: its name is
// a secret's, or value is a URL with a password. Unlike redaction, it applies to short values too.
func IsCredential(name, value string) bool {
	if strings.HasSuffix(strings.ToUpper(name), "PROXY") { // the network is unreachable without it
		return false
	}
	if address, err := url.Parse(value); err == nil {
		if _, hasPassword := address.User.Password(); hasPassword || address.Query().Has("password") {
			return true
		}
	}
	return isSecretName(name) || slices.Contains(splitWords(name), "AUTH")
}
