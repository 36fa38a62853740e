package sourceguard

// This file finds the paths that a shell script may write, without running it.

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Limits on the analysis of one tool call. A script that exceeds them is treated as an unknown program.
const (
	maxScriptBytes       = 256 << 10
	maxNestedScriptCount = 16
	maxWordBytes         = 1 << 20
)

// A scriptScanner follows the working directory and the variables of one tool call's script.
type scriptScanner struct {
	sourceDir   string
	getenv      func(name string) string
	addPath     func(directory, name string, isExplicit bool)
	variables   map[string]string
	directory   string // "" if it is unknown
	scriptCount int
	// locatesSource says that the script asks git for the location of the source checkout, so that a
	// word whose value is unknown may refer to it.
	locatesSource bool
}

// scanScript reports the paths that script may write if it starts in directory.
func (s *scriptScanner) scanScript(script, directory string) {
	defer func(previous string) { s.directory = previous }(s.directory)
	s.directory = directory
	s.scriptCount++
	s.locatesSource = s.locatesSource || strings.Contains(script, "--git-common-dir") || strings.Contains(script, "worktree list")
	if len(script) <= maxScriptBytes && s.scriptCount <= maxNestedScriptCount {
		if file, err := syntax.NewParser().Parse(strings.NewReader(script), ""); err == nil {
			syntax.Walk(file, s.visitNode)
			return
		}
	}
	s.scanUnknownProgram([]string{script})
}

func (s *scriptScanner) visitNode(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Subshell:
		s.scanSubshell(node.Stmts)
		return false
	case *syntax.CmdSubst:
		s.scanSubshell(node.Stmts)
		return false
	case *syntax.Assign:
		if node.Name != nil && node.Value != nil {
			s.variables[node.Name.Value] = s.expandWord(node.Value)
		}
	case *syntax.WordIter:
		if len(node.Items) > 0 {
			s.variables[node.Name.Value] = s.expandWord(node.Items[0])
		}
	case *syntax.Stmt:
		s.scanStatement(node)
	}
	return true
}

func (s *scriptScanner) scanSubshell(statements []*syntax.Stmt) {
	defer func(previous string) { s.directory = previous }(s.directory)
	for _, statement := range statements {
		syntax.Walk(statement, s.visitNode)
	}
}

func (s *scriptScanner) scanStatement(statement *syntax.Stmt) {
	var stdin string
	for _, redirect := range statement.Redirs {
		switch redirect.Op {
		case syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll, syntax.RdrClob, syntax.RdrInOut:
			s.addWrittenPaths(s.expandWord(redirect.Word))
		case syntax.Hdoc, syntax.DashHdoc:
			stdin = s.expandWord(redirect.Hdoc)
		}
	}
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok {
		var args []string
		for _, word := range call.Args {
			args = append(args, s.expandWord(word))
		}
		s.scanCommand(args, stdin)
	}
}

// expandWord returns the value of word. If that needs a command's output, it returns a pattern for
// the whole source checkout if the script locates that, and otherwise "".
func (s *scriptScanner) expandWord(word *syntax.Word) string {
	environment := expand.FuncEnviron(func(name string) string {
		if value, ok := s.variables[name]; ok {
			return value
		}
		if name == "PWD" {
			return s.directory
		}
		return s.getenv(name)
	})
	if word == nil {
		return ""
	}
	hasProcessSubstitution := false
	syntax.Walk(word, func(node syntax.Node) bool {
		_, isSubstitution := node.(*syntax.ProcSubst)
		hasProcessSubstitution = hasProcessSubstitution || isSubstitution
		return !hasProcessSubstitution
	})
	if hasProcessSubstitution {
		return ""
	}
	value, err := expand.Literal(&expand.Config{Env: environment}, word)
	switch {
	case err == nil && len(value) <= maxWordBytes:
		return strings.ReplaceAll(value, `\ `, " ")
	case s.locatesSource:
		return s.sourceDir + "/*"
	}
	return ""
}

// addWrittenPaths reports names as paths that the script writes.
func (s *scriptScanner) addWrittenPaths(names ...string) {
	for _, name := range names {
		s.addPattern(name, true)
	}
}

// addPattern reports name and, if it has a wildcard, the directory that contains all of its matches.
func (s *scriptScanner) addPattern(name string, isExplicit bool) {
	if index := strings.IndexAny(name, "*?[{"); index >= 0 {
		s.addPath(s.directory, filepath.Dir(name[:index]+"*"), false)
		return
	}
	s.addPath(s.directory, name, isExplicit)
}

// scanUnknownProgram reports the working directory, and every path that one of texts is or contains.
func (s *scriptScanner) scanUnknownProgram(texts []string) {
	s.addPath(s.directory, ".", false)
	for _, text := range texts {
		s.addPattern(text, false)
		for _, suffix := range slices.Compact(strings.Split(text, s.sourceDir)[1:]) {
			end := strings.IndexAny(suffix+" ", " \t\n'\"`,;:)")
			s.addPattern(s.sourceDir+suffix[:end], false)
		}
	}
}
