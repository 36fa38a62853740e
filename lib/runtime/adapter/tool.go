package adapter

// This file has the helpers that several runtimes use to describe tool calls.

import (
	"path/filepath"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// FormatCommandTarget returns the target of a request to run command in directory. If that
// is not cwd, the run's working directory, the target begins with a cd command, so that a
// rule for the command alone does not match it.
func FormatCommandTarget(cwd, directory, command string) string {
	cleaned := filepath.Clean(directory) // "." if directory is empty
	if cwd == "" || cleaned == "." || cleaned == filepath.Clean(cwd) {
		return command
	}
	return "cd " + textutil.QuoteShellWord(directory) + " && " + command
}

// A Question is a question for the user, in the JSON format that several agents share.
type Question struct {
	Text    string `json:"question"`
	Options []struct {
		Label string `json:"label"`
	} `json:"options"`
}

// ToRecord converts the question to the format that events use.
func (q Question) ToRecord() record.Question {
	question := record.Question{Question: q.Text}
	for _, option := range q.Options {
		question.Options = append(question.Options, option.Label)
	}
	return question
}
