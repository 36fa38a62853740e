package claude

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf16"

	"convoy/lib/execution/sandbox"
	"convoy/lib/runtime/adapter"
)

// maxProjectNameLength is the length after which Claude Code replaces the rest of a project's name with a hash.
const maxProjectNameLength = 200

func getSandboxAccess(job adapter.Job) adapter.SandboxAccess {
	home := job.Getenv("HOME")
	dir := cmp.Or(job.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
	access := adapter.SandboxAccess{
		StateDirs: []string{dir},
		Mounts: slices.Concat(
			sandbox.NewMountsIn(dir, sandbox.Visible, "settings.json", "CLAUDE.md", "agents", "commands", "hooks", "local",
				"output-styles", "plugins", "rules", "skills"),
			sandbox.NewMountsIn(dir, sandbox.Synced, ".credentials.json"),
			sandbox.NewMountsIn(dir, sandbox.Writable, "projects/"+encodeProjectName(job.Cwd)),
			sandbox.NewMountsIn(cmp.Or(job.Getenv("CLAUDE_CONFIG_DIR"), home), sandbox.Copied, ".claude.json"),
		),
		Variables: []string{"ANTHROPIC_*", "CLAUDE_*", "MAX_*_TOKENS"},
	}
	if job.Getenv("CLAUDE_CODE_USE_BEDROCK") != "" {
		access.Variables = append(access.Variables, "AWS_*")
	}
	return access
}

// encodeProjectName returns the name of the directory in which Claude Code stores the sessions of dir.
func encodeProjectName(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	var name []byte
	var hash int32
	for _, unit := range utf16.Encode([]rune(dir)) {
		hash = 31*hash + int32(unit)
		if unit > unicode.MaxASCII || !unicode.IsLetter(rune(unit)) && !unicode.IsDigit(rune(unit)) {
			unit = '-'
		}
		name = append(name, byte(unit))
	}
	if len(name) <= maxProjectNameLength {
		return string(name)
	}
	return string(name[:maxProjectNameLength]) + "-" + strconv.FormatInt(max(int64(hash), -int64(hash)), 36)
}
