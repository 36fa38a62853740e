package enqueue

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"convoy/lib/config"
	"convoy/lib/runtime"
	"convoy/lib/store"
)

// FormatSlashCommandWarning returns a warning if the prompt of message begins with a slash command
// that its agent will receive as literal text, and otherwise "".
func FormatSlashCommandWarning(cfg *config.Config, message *store.Message) string {
	prompt := strings.TrimSpace(message.Prompt)
	if message.Repeated || message.Settings.Expand || !strings.HasPrefix(prompt, "/") {
		return ""
	}
	command := strings.TrimSpace(regexp.MustCompile(`^/[\pL\d][\pL\d_:-]*(\s|$)`).FindString(prompt))
	definition, err := runtime.Find(message.Settings.Runtime, cfg.Runtimes)
	if command == "" || err != nil || definition.Capabilities.Script {
		return ""
	}
	if _, err := os.Lstat(command); err == nil { // It is a path, such as /tmp.
		return ""
	}
	return fmt.Sprintf("%s: %s is sent as literal text; with --expand, Claude Code runs it as a slash command", message.Thread, command)
}
