package config

import (
	"path/filepath"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// applySandboxOptions adds the sandbox options of o to s. A path implies --sandbox.
func (o RunOptions) applySandboxOptions(s *record.Settings) (err error) {
	s.Sandbox = s.Sandbox || o.Sandbox || len(o.SandboxRead)+len(o.SandboxWrite) > 0
	if s.SandboxRead, err = appendSandboxPaths(s.SandboxRead, o.SandboxRead, "--sandbox-read"); err != nil {
		return err
	}
	s.SandboxWrite, err = appendSandboxPaths(s.SandboxWrite, o.SandboxWrite, "--sandbox-write")
	return err
}

// appendSandboxPaths makes each of paths absolute, unless it begins with ~, which the worker expands.
func appendSandboxPaths(list, paths []string, flag string) ([]string, error) {
	for _, path := range paths {
		absolutePath, err := filepath.Abs(path)
		if err != nil || path == "" || absolutePath == "/" || strings.ContainsRune(path, 0) {
			return nil, exitcode.Usage.Errorf("invalid %s value %q: must name a file or a directory other than /", flag, path)
		}
		if path != "~" && !strings.HasPrefix(path, "~/") {
			path = absolutePath
		}
		list = appendMissing(list, []string{path})
	}
	return list, nil
}
