package definition

// This file applies the dashboard's edits to a definition. An edit preserves everything that it
// does not name: programs, other settings, and the other keys of a schedule. A file whose
// content it does not change stays identical byte for byte.

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/queue/schedule"
	"convoy/lib/textutil"
)

// An Edit is a change to a definition, as submitted by a form. An empty string or a nil slice
// leaves that part of the definition unchanged.
type Edit struct {
	Model        string            `json:"model"`
	Instructions string            `json:"instructions"`
	Tools        []string          `json:"tools"`
	Approve      []string          `json:"approve"`
	Schedules    []ScheduleSummary `json:"schedules"` // the complete list; other schedules are removed
}

// A ScheduleSummary holds the fields of a schedule that a form can edit.
type ScheduleSummary struct {
	Name   string `json:"name"` // the file name without .md
	Cron   string `json:"cron"`
	Prompt string `json:"prompt"`
}

// ListSchedules returns a summary of each valid schedule file, sorted by path.
func (f Files) ListSchedules() []ScheduleSummary {
	var summaries []ScheduleSummary
	for _, filePath := range slices.Sorted(maps.Keys(f)) {
		if !isSchedulePath(filePath) {
			continue
		}
		if file, err := schedule.Parse(filePath, f[filePath]); err == nil {
			name := strings.TrimSuffix(path.Base(filePath), ".md")
			summaries = append(summaries, ScheduleSummary{Name: name, Cron: file.Cron, Prompt: file.Prompt})
		}
	}
	return summaries
}

func isSchedulePath(filePath string) bool {
	return path.Dir(filePath)+"/" == SchedulesDir && path.Ext(filePath) == ".md"
}

// Apply returns a copy of original, which may be nil, with the edit applied. Deploy validates the result.
func (e *Edit) Apply(original Files) (Files, error) {
	files := Files{}
	maps.Copy(files, original)
	instructions := strings.TrimSpace(normalizeText([]byte(e.Instructions)))
	if instructions != "" && instructions != strings.TrimSpace(normalizeText(original[InstructionsFile])) {
		files[InstructionsFile] = []byte(instructions + "\n")
	}
	if err := e.applySettings(files); err != nil {
		return files, err
	}
	if e.Schedules != nil {
		if err := e.applySchedules(files, original); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// applySchedules replaces the schedules in files with e.Schedules. A schedule that exists in
// original keeps the other keys of its front matter.
func (e *Edit) applySchedules(files, original Files) error {
	maps.DeleteFunc(files, func(filePath string, _ []byte) bool { return isSchedulePath(filePath) })
	existing := original.ListSchedules()
	for _, summary := range e.Schedules {
		filePath := SchedulesDir + summary.Name + ".md"
		summary.Prompt = strings.TrimSpace(normalizeText([]byte(summary.Prompt)))
		index := slices.IndexFunc(existing, func(other ScheduleSummary) bool { return other.Name == summary.Name })
		isNew := index < 0
		switch {
		case (isNew && !namePattern.MatchString(summary.Name)) || files[filePath] != nil:
			return exitcode.Usage.Errorf("invalid or duplicate schedule name %q", textutil.TruncateUTF8(summary.Name, 100)).
				Hintf(nameHint)
		case isNew:
			files[filePath] = summary.formatFile("---\ncron:\n---\n")
		case existing[index] == summary:
			files[filePath] = original[filePath]
		default:
			text := strings.TrimSpace(normalizeText(original[filePath]))
			files[filePath] = summary.formatFile(strings.TrimSuffix(text, existing[index].Prompt))
		}
		if _, err := schedule.Parse(filePath, files[filePath]); err != nil {
			return err
		}
	}
	return nil
}

var cronLinePattern = regexp.MustCompile(`(?m)^cron[ \t]*:.*$`)

// formatFile returns a schedule file that consists of frontMatter, with its cron line replaced, and s.Prompt.
func (s ScheduleSummary) formatFile(frontMatter string) []byte {
	frontMatter = cronLinePattern.ReplaceAllLiteralString(frontMatter, "cron: "+strconv.Quote(s.Cron))
	return []byte(frontMatter + s.Prompt + "\n")
}

// applySettings rewrites agent.toml in files if the edit changes any setting.
func (e *Edit) applySettings(files Files) error {
	var original Settings
	if err := config.DecodeTOML(SettingsFile, files[SettingsFile], &original); err != nil {
		return err
	}
	updated := original
	updated.Model = cmp.Or(e.Model, updated.Model)
	if e.Tools != nil {
		updated.Tools = e.Tools
	}
	if e.Approve != nil && !slices.Equal(e.Approve, updated.Approve) {
		updated.Approve = e.Approve
	}
	if reflect.DeepEqual(updated, original) {
		return nil
	}
	data, err := toml.Marshal(updated)
	if updated.Tools == nil {
		// A nil list enables all tools, but is encoded as an empty list, which enables none.
		data = regexp.MustCompile(`(?m)^tools = \[\]\n`).ReplaceAll(data, nil)
	}
	files[SettingsFile] = data
	return err
}
