package sandbox

// This file decides which variables a sandbox inherits, and redirects the toolchains' caches.

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/execution/redact"
)

// Variable is set in every sandbox.
const Variable = "CONVOY_SANDBOX"

// socketVariables name the user's sockets, which are hidden.
var socketVariables = []string{"DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "GPG_AGENT_INFO", "TMUX", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"}

// cacheVariables maps each variable that locates a cache to its path in a project's cache directory.
var cacheVariables = map[string]string{
	"XDG_CACHE_HOME": "", "GOCACHE": "go-build", "GOMODCACHE": "go-modules", "GOPATH": "go", "npm_config_cache": "npm",
	"NPM_CONFIG_CACHE": "npm", "npm_config_store_dir": "pnpm", "YARN_CACHE_FOLDER": "yarn", "BUN_INSTALL_CACHE_DIR": "bun",
	"CARGO_HOME": "cargo", "GRADLE_USER_HOME": "gradle", "PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv",
}

// isWithheld reports whether the variable NAME=VALUE in pair is removed, given the patterns of the names to keep.
func isWithheld(pair string, keptPatterns []string) bool {
	name, value, _ := strings.Cut(pair, "=")
	matchesName := func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // an invalid pattern matches nothing
		return matches
	}
	return !slices.ContainsFunc(keptPatterns, matchesName) && (slices.Contains(socketVariables, name) || redact.IsCredential(name, value))
}

// FilterEnvironment returns env without its credentials, except those whose names match one of keptPatterns.
func FilterEnvironment(env, keptPatterns []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return isWithheld(pair, keptPatterns) })
}

// GetCacheDir returns the directory with the caches of the sandboxes of project, which is a path.
func GetCacheDir(project string) string {
	digest := sha256.Sum256([]byte(project))
	return filepath.Join(GetXDGDir(os.Getenv, "XDG_CACHE_HOME", ".cache"), "convoy", "sandbox", fmt.Sprintf("%x", digest[:8]))
}

// BuildVariables returns the variables that a sandbox adds, given the result of GetCacheDir.
func BuildVariables(cacheDir string) map[string]string {
	variables := map[string]string{Variable: "1", "TMPDIR": "/tmp"}
	for name, subdirectory := range cacheVariables {
		variables[name] = filepath.Join(cacheDir, subdirectory)
	}
	downloadDir := filepath.Join(getGoModuleCache(), "cache", "download")
	if _, err := os.Stat(downloadDir); err == nil {
		variables["GOPROXY"] = addGoProxy(cmp.Or(getGoSetting("GOPROXY"), "https://proxy.golang.org,direct"), downloadDir)
	}
	return variables
}

// addGoProxy adds the user's module cache at downloadDir to the list proxies. It follows the first
// server, because it lists only the versions that it has, which would be taken for the latest.
func addGoProxy(proxies, downloadDir string) string {
	cacheURL := (&url.URL{Scheme: "file", Path: downloadDir}).String()
	if !strings.HasPrefix(proxies, "http") {
		return cacheURL + "," + proxies
	}
	end := strings.IndexAny(proxies+",", ",|")
	return proxies[:end] + "|" + cacheURL + proxies[end:]
}

func getGoModuleCache() string {
	workspace, _, _ := strings.Cut(cmp.Or(getGoSetting("GOPATH"), filepath.Join(GetHomeDir(), "go")), ":")
	return cmp.Or(getGoSetting("GOMODCACHE"), filepath.Join(workspace, "pkg", "mod"))
}

// getGoSetting returns the variable called name, or else the value that "go env -w" has stored for it.
func getGoSetting(name string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	data, _ := os.ReadFile(filepath.Join(GetXDGDir(os.Getenv, "XDG_CONFIG_HOME", ".config"), "go", "env"))
	_, rest, _ := strings.Cut("\n"+string(data), "\n"+name+"=")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}
