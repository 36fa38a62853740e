package permission

// This file evaluates requests to run a shell command. It parses the script, and allows it
// only if it understands every construct and each simple command and redirection is allowed.

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// maxScriptBytes is the size of the longest script that is parsed. It also bounds the nesting depth.
const maxScriptBytes = 32 << 10

// substitutionPlaceholder represents the output of a command or process substitution. Only a wildcard matches it.
const substitutionPlaceholder = "\x00"

// contextChangingBuiltins are the builtins that change the meaning of later words or paths.
var contextChangingBuiltins = []string{
	"cd", "chdir", "pushd", "popd", "eval", "source", ".", "exec", "builtin", "command",
	"alias", "trap", "set", "shopt", "hash", "enable", "read", "unset",
}

// allowsScript reports whether every part of script is allowed.
func (e *evaluator) allowsScript(script string) bool {
	// The parser skips NUL and treats CR as a space. A shell does neither.
	if len(script) > maxScriptBytes || strings.ContainsAny(script, "\x00\r") || hasAmbiguousLineContinuation(script) {
		return false
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(script), "")
	return err == nil && e.allowsStatements(file.Stmts...)
}

// hasAmbiguousLineContinuation reports whether script may have a backslash-newline in a comment,
// a here-document or an operator. The parser joins lines there in ways that shells do not.
func hasAmbiguousLineContinuation(script string) bool {
	continuationCount := strings.Count(script, "\\\n")
	if continuationCount == 0 {
		return false
	}
	allFollowSpace := continuationCount == strings.Count(script, " \\\n")
	return !allFollowSpace || strings.Contains(script, "#") || strings.Contains(script, "<<")
}

// allowsStatements reports whether there is at least one statement, and all of them are allowed.
func (e *evaluator) allowsStatements(statements ...*syntax.Stmt) bool {
	for _, statement := range statements {
		if statement.Coprocess || statement.Disown || !e.allowsCommand(statement.Cmd) {
			return false
		}
		for _, redirect := range statement.Redirs {
			// POSIX sh parses &> as & and >, so it runs the words after it as a separate command.
			redirectsAll := redirect.Op == syntax.RdrAll || redirect.Op == syntax.AppAll
			if redirectsAll && statement.Cmd.End().After(redirect.Pos()) {
				return false
			}
			if !e.allowsRedirect(redirect) {
				return false
			}
		}
	}
	return len(statements) > 0
}

func (e *evaluator) allowsCommand(command syntax.Command) bool {
	switch command := command.(type) {
	case *syntax.BinaryCmd:
		return e.allowsStatements(command.X, command.Y)
	case *syntax.Subshell:
		return e.allowsStatements(command.Stmts...)
	case *syntax.Block:
		return e.allowsStatements(command.Stmts...)
	case *syntax.CallExpr:
		return len(command.Assigns) == 0 && e.allowsSimpleCommand(command.Args)
	}
	return false
}

// allowsSimpleCommand matches the rules against a canonical form of args, which has one space
// between words, and single quotes around the words that need them.
func (e *evaluator) allowsSimpleCommand(args []*syntax.Word) bool {
	var words []string
	for i, arg := range args {
		word, ok := e.evaluateWord(arg.Parts, false)
		if !ok {
			return false
		}
		if i == 0 && (strings.Contains(word, substitutionPlaceholder) || slices.Contains(contextChangingBuiltins, word)) {
			return false
		}
		if word == "" || strings.ContainsAny(word, " \t\n'") {
			word = textutil.QuoteShellWord(word)
		}
		words = append(words, word)
	}
	commandLine := strings.Join(words, " ")
	return e.matchRule(record.ActionCommand, func(pattern string) bool {
		pattern = strings.TrimSpace(pattern)
		return matchText(pattern, commandLine) || matchText(strings.TrimSuffix(pattern, " *"), commandLine)
	})
}

// evaluateWord returns a word as the command receives it. It returns false if the word has
// any expansion other than a substitution whose own commands are allowed.
func (e *evaluator) evaluateWord(parts []syntax.WordPart, quoted bool) (string, bool) {
	var word strings.Builder
	for _, part := range parts {
		text, ok := e.evaluateWordPart(part, quoted)
		if !ok {
			return "", false
		}
		word.WriteString(text)
	}
	return word.String(), true
}

func (e *evaluator) evaluateWordPart(part syntax.WordPart, quoted bool) (string, bool) {
	switch part := part.(type) {
	case *syntax.Lit:
		return unescapeLiteral(part.Value, quoted)
	case *syntax.SglQuoted:
		return part.Value, !part.Dollar
	case *syntax.DblQuoted:
		text, ok := e.evaluateWord(part.Parts, true)
		return text, ok && !part.Dollar
	case *syntax.CmdSubst:
		// Only $(...) is accepted. Shells differ in how they treat escapes between backquotes.
		isStandardForm := !part.Backquotes && !part.TempFile && !part.ReplyVar
		return substitutionPlaceholder, isStandardForm && e.allowsStatements(part.Stmts...)
	case *syntax.ProcSubst:
		return substitutionPlaceholder, e.allowsStatements(part.Stmts...)
	}
	return "", false
}

// unescapeLiteral removes the backslash escapes from literal. It returns false if literal is
// unquoted and a shell could expand it.
func unescapeLiteral(literal string, quoted bool) (string, bool) {
	var text []byte
	for i := 0; i < len(literal); i++ {
		switch {
		case literal[i] == '\\' && i+1 < len(literal) && (!quoted || strings.IndexByte("$`\"\\", literal[i+1]) >= 0):
			i++
		case !quoted && startsExpansion(literal, i):
			return "", false
		}
		text = append(text, literal[i])
	}
	return string(text), true
}

// startsExpansion reports whether the unquoted byte at index can start an expansion in bash or zsh.
func startsExpansion(literal string, index int) bool {
	switch literal[index] {
	case '*', '?', '[', '{', '$':
		return true
	case '=': // zsh replaces =NAME with the path of the command NAME
		return index == 0 && len(literal) > 1
	case '~':
		return index == 0 || literal[index-1] == '=' || literal[index-1] == ':'
	}
	return false
}

// allowsRedirect evaluates a redirection as a read or an edit of its file.
func (e *evaluator) allowsRedirect(redirect *syntax.Redirect) bool {
	target, ok := e.evaluateWord(redirect.Word.Parts, false)
	if !ok || redirect.N != nil && !isNumber(redirect.N.Value) {
		return false
	}
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		if redirect.Hdoc == nil {
			return true
		}
		_, ok = e.evaluateWord(redirect.Hdoc.Parts, true)
		return ok
	case syntax.WordHdoc:
		return true
	case syntax.DplIn, syntax.DplOut:
		return target == "-" || isNumber(target)
	case syntax.RdrIn:
		return e.allowsRedirectTarget(record.ActionRead, target)
	case syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll:
		return e.allowsRedirectTarget(record.ActionEdit, target)
	default:
		return false
	}
}

func (e *evaluator) allowsRedirectTarget(action, path string) bool {
	if path == "/dev/null" {
		return true
	}
	// Bash opens a network connection for some paths under /dev.
	if path == "" || strings.Contains(path, substitutionPlaceholder) || strings.HasPrefix(path, "/dev/") {
		return false
	}
	return e.allowsPath(action, path)
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
