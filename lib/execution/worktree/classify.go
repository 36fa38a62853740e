package worktree

// This file recognizes secrets, fixtures and examples by their paths and content.

import (
	"bytes"
	"path/filepath"
	"regexp"
	"sync"
)

// secretProbeBytes is the length of the prefix of a file in which looksLikeSecret looks for a credential.
const secretProbeBytes = 16 << 10

// compileLazily defers the compilation of pattern, so that it does not slow the start of every command.
func compileLazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	fixtureDirectory = compileLazily(`(?i)(^|/)_*(test[-_]?data|(test[-_]?)?fixtures?|snapshots)_*/`)
	exampleDirectory = compileLazily(`(?i)(^|/)_*(tests?|specs?|examples?|samples?|templates?)_*/`)
	exampleName      = compileLazily(`(?i)(^|[-_.])(tests?|spec|fixture|example|sample|template|tmpl|tpl|dist|defaults?|dummy|fake)($|[-_.])`)

	secretName = compileLazily(`(?i)(^|/)(\.env([-_.][^/]*)?|[^/]+\.env|\.dev\.vars|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|[._]netrc|\.pgpass|\.htpasswd` +
		`|\.git-credentials|\.pypirc|\.vault-token|kubeconfig|\.kube/config|\.docker/config\.json|\.?credentials|\.secrets?` +
		`|\.?(credentials|secrets?|client_secret[^/]*|service[-_]?account[^/]*key)\.(json|ya?ml|toml|ini|txt|properties)` +
		`|service[-_]?account\.json|[^/]+\.(p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfstate\.backup))$`)
	// sourceName matches the code and documents that secretName would take for dotenv files, such as .env.d.ts.
	sourceName = compileLazily(`(?i)\.([cm]?[jt]sx?|go|py|rb|rs|md|schema)$`)
	keyName    = compileLazily(`(?i)\.(pem|key)$`)
	// settingsName matches files that are usually committed, but may hold a credential.
	settingsName = compileLazily(`(?i)^(\.npmrc|\.yarnrc(\.yml)?|\.envrc|.+\.tfvars)$`)

	privateKey        = compileLazily(`(?m)(^|"private_key": ?")-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----`)
	credentialSetting = compileLazily(`(?i)(token|secret|password|_auth|_key)\w*["']? *[=:] *["']?[^\s$"']`)
)

// isTestOrExample reports whether path is a test, a fixture, an example or a template.
func isTestOrExample(path string) bool {
	return fixtureDirectory().MatchString(path) || exampleDirectory().MatchString(path) || exampleName().MatchString(filepath.Base(path))
}

// looksLikeSecret reports whether the file at path, which begins with prefix, is likely to hold credentials.
func looksLikeSecret(path string, prefix []byte) bool {
	name := filepath.Base(path)
	switch {
	case isTestOrExample(path) && filepath.Ext(name) != ".local", sourceName().MatchString(name):
		return false
	case secretName().MatchString(path), bytes.Contains(prefix, []byte("PRIVATE KEY")) && privateKey().Match(prefix):
		return true
	case keyName().MatchString(name): // certificates and public keys have the same extensions
		return !bytes.Contains(prefix, []byte("-----BEGIN "))
	}
	return settingsName().MatchString(name) && credentialSetting().Match(prefix)
}
