package model

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// A toolCall is a tool's name and its input, which is JSON, or plain text for Codex's custom tools.
type toolCall struct{ name, input string }

// minWordCounts is the number of words that each tool step requires.
var minWordCounts = map[string]int{"read": 1, "write": 1, "edit": 3, "run": 1, "escalate": 1, "ask": 3, "call": 1}

// buildToolCall converts step s to a call of the agent's corresponding tool.
func (c *conversation) buildToolCall(s step) (toolCall, error) {
	words := s.splitWords()
	if len(words) < minWordCounts[s.verb] {
		return toolCall{}, fmt.Errorf("needs %d words, but has %d", minWordCounts[s.verb], len(words))
	}
	switch {
	case s.verb == "call":
		name, input, _ := strings.Cut(s.text, " ")
		if input == "" {
			input = "{}"
		}
		return toolCall{name, input}, nil
	case c.protocol == "messages":
		return c.buildToolsetCall(claudeCodeTools, s, words), nil
	case c.protocol == "responses":
		return c.buildCodexCall(s, words), nil
	default:
		return c.buildToolsetCall(openCodeTools, s, words), nil
	}
}

// A toolset names the tools and input fields of an agent that has one tool for each kind of step.
type toolset struct {
	readTool, writeTool, editTool, runTool, askTool string
	fileField, oldField, newField, multiSelectField string
}

var claudeCodeTools = toolset{
	readTool:         "Read",
	writeTool:        "Write",
	editTool:         "Edit",
	runTool:          "Bash",
	askTool:          "AskUserQuestion",
	fileField:        "file_path",
	oldField:         "old_string",
	newField:         "new_string",
	multiSelectField: "multiSelect",
}

var openCodeTools = toolset{
	readTool:         "read",
	writeTool:        "write",
	editTool:         "edit",
	runTool:          "bash",
	askTool:          "question",
	fileField:        "filePath",
	oldField:         "oldString",
	newField:         "newString",
	multiSelectField: "multiple",
}

func (c *conversation) buildToolsetCall(t toolset, s step, words []string) toolCall {
	file := rawJSON(formatJSON(`%s:%s`, t.fileField, c.resolvePath(words[0])))
	switch s.verb {
	case "read":
		return toolCall{t.readTool, formatJSON(`{%s}`, file)}
	case "write":
		return toolCall{t.writeTool, formatJSON(`{%s,"content":%s}`, file, strings.Join(words[1:], " ")+"\n")}
	case "edit":
		return toolCall{t.editTool, formatJSON(`{%s,%s:%s,%s:%s}`, file, t.oldField, words[1], t.newField, words[2])}
	case "ask":
		return toolCall{t.askTool, formatQuestionInput(words, rawJSON(formatJSON(`%s:false`, t.multiSelectField)))}
	default:
		return toolCall{t.runTool, formatJSON(`{"command":%s,"description":"Run a command"}`, s.text)}
	}
}

func (c *conversation) buildCodexCall(s step, words []string) toolCall {
	buildPatchCall := func(body string) toolCall {
		return toolCall{"apply_patch", "*** Begin Patch\n" + body + "*** End Patch\n"}
	}
	prefixLines := func(prefix, text string) string {
		return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) + "\n"
	}
	buildExecCall := func(command string, extraFields rawJSON) toolCall {
		return toolCall{"exec_command", formatJSON(`{"cmd":%s,"yield_time_ms":30000%s}`, command, extraFields)}
	}
	switch s.verb {
	case "read":
		return buildExecCall("cat '"+words[0]+"'", "")
	case "write":
		return buildPatchCall("*** Add File: " + words[0] + "\n" + prefixLines("+", strings.Join(words[1:], " ")))
	case "edit":
		return buildPatchCall("*** Update File: " + words[0] + "\n@@\n" + prefixLines("-", words[1]) + prefixLines("+", words[2]))
	case "ask":
		if c.hasTool("request_user_input_async") {
			return toolCall{"request_user_input_async", formatJSON(`{"questions":[{"title":%s,"options":%s}]}`, words[0], words[1:])}
		}
		return toolCall{"request_user_input", formatQuestionInput(words, `"id":"choice"`)}
	case "escalate":
		return buildExecCall(s.text, `,"sandbox_permissions":"require_escalated","justification":"The script says so."`)
	default:
		return buildExecCall(s.text, "")
	}
}

// formatQuestionInput returns the input of a question tool. The agents' formats differ only in field.
func formatQuestionInput(words []string, field rawJSON) string {
	var options []rawJSON
	for _, label := range words[1:] {
		options = append(options, rawJSON(formatJSON(`{"label":%s,"description":%s}`, label, "Choose "+label)))
	}
	return formatJSON(`{"questions":[{"question":%s,"header":"Choice","options":%s,%s}]}`, words[0], options, field)
}

// Claude Code appends "(was DIRECTORY)" if it continues a session in another directory.
var workingDirectoryPattern = regexp.MustCompile(`(?im)working directory: (/.*?)(?: \(was /.*\))?$`)

// resolvePath makes file absolute, as real models do, if the conversation names the working directory.
func (c *conversation) resolvePath(file string) string {
	if match := c.findNewestMatch(workingDirectoryPattern); match != nil && !filepath.IsAbs(file) {
		return filepath.Join(match[1], file)
	}
	return file
}
