package protect

// This file parses a check command, and decides which of the files that it names define the
// check. The others are its subject, which the task is expected to change.

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Patterns for the names of programs.
var (
	wrappers     = []string{"env", "exec", "command", "time", "timeout", "nice", "nohup", "npx", "bunx", "xvfb-run"}
	launchers    = []string{"uv", "poetry", "pipenv", "pdm", "bundle"} // wrappers that take "run" or "exec"
	shells       = []string{"sh", "bash", "dash", "zsh", "ksh"}
	interpreters = append([]string{".", "source", "python*", "node", "tsx", "ts-node", "ruby", "perl", "php", "lua", "Rscript", "pwsh"}, shells...)
	inspectors   = []string{"{,e,f}grep", "rg", "test", `\[`}
	comparers    = []string{"diff", "cmp"}
)

// checkWords are the words of a file's name which say that it is part of a check.
var checkWords = []string{
	"{check,test,spec,case,fixture,assert,input,baseline,snapshot,threshold}{,s}", "checker", "verify", "validate", "lint", "ci", "smoke",
	"expect{,ed}", "golden", "want", "ref", "reference",
}

// A span is a range of bytes in the check command.
type span struct{ start, end uint }

func getSpan(node syntax.Node) span { return span{node.Pos().Offset(), node.End().Offset()} }

// An argument is one word of a command. Its text is "" if it is known only at run time.
type argument struct {
	text string
	span span
}

// A command is one simple command of a check.
type command struct {
	args        []argument // without wrappers such as env; never empty
	inputs      []string   // the files that are redirected to its stdin
	directory   string
	statement   span // the pipeline or statement that contains it
	isObserved  bool // another command examines its output
	isCondition bool // its status selects a branch, and is not the check's result

	definitions []string // patterns for the files that define the check
}

// parseCheck returns the simple commands of check, or none if it is not a shell script.
func parseCheck(check, directory string) []command {
	parser := checkParser{directory: path.Clean(directory)}
	parser.parseScript(check, command{})
	return parser.commands
}

type checkParser struct {
	directory string // follows cd
	commands  []command
}

// parseScript adds the commands of script. They inherit the statement and flags of outer.
func (p *checkParser) parseScript(script string, outer command) {
	if file, err := syntax.NewParser().Parse(strings.NewReader(script), ""); err == nil {
		p.visitChildren(file, outer)
	}
}

func (p *checkParser) visitChildren(parent syntax.Node, outer command) {
	syntax.Walk(parent, func(node syntax.Node) bool {
		if node == parent {
			return true
		}
		inner := outer
		switch node := node.(type) {
		case *syntax.Stmt:
			if clause, ok := parent.(*syntax.IfClause); ok && slices.Contains(clause.Cond, node) {
				inner.isCondition = true
			}
			p.visitStatement(node, inner)
		case *syntax.CmdSubst, *syntax.ProcSubst:
			inner.isObserved = true
			p.visitChildren(node, inner)
		default:
			return true
		}
		return false
	})
}

func (p *checkParser) visitStatement(statement *syntax.Stmt, outer command) {
	if statement.Cmd == nil {
		return
	}
	enclosed := outer
	if enclosed.statement == (span{}) {
		enclosed.statement = span{statement.Pos().Offset(), statement.Cmd.End().Offset()}
	}
	switch node := statement.Cmd.(type) {
	case *syntax.CallExpr:
		p.visitChildren(node, enclosed)
		p.addCommand(node, statement.Redirs, enclosed)
	case *syntax.BinaryCmd:
		if node.Op != syntax.Pipe && node.Op != syntax.PipeAll {
			p.visitChildren(node, outer)
			return
		}
		producer := enclosed
		consumer, ok := node.Y.Cmd.(*syntax.CallExpr)
		isDisplayed := ok && len(consumer.Args) > 0 && slices.Contains([]string{"tee", "tail", "head", "cat"}, consumer.Args[0].Lit())
		producer.isObserved = producer.isObserved || !isDisplayed
		p.visitStatement(node.X, producer)
		p.visitStatement(node.Y, enclosed)
	case *syntax.Subshell:
		directory := p.directory
		p.visitChildren(node, outer)
		p.directory = directory
	default:
		p.visitChildren(node, outer)
	}
}

func (p *checkParser) addCommand(call *syntax.CallExpr, redirects []*syntax.Redirect, cmd command) {
	isNested := cmd.args != nil // in the script of sh -c, whose offsets are not those of the check
	cmd.args = nil
	cmd.directory = p.directory
	for _, word := range call.Args {
		arg := argument{text: getLiteralText(word)}
		if !isNested {
			arg.span = getSpan(word)
		}
		cmd.args = append(cmd.args, arg)
	}
	if cmd.args = removeWrappers(cmd.args); len(cmd.args) == 0 {
		return
	}
	for _, redirect := range redirects {
		if redirect.Op == syntax.RdrIn {
			cmd.inputs = append(cmd.inputs, getLiteralText(redirect.Word))
		}
	}
	switch script := cmd.getOption("-c", "-ec", "-lc", "-euc"); {
	case cmd.getProgram() == "cd" && len(cmd.args) > 1:
		p.directory = cmd.resolvePath(cmd.args[1].text)
	case matchesAny(shells, cmd.getProgram()) && script != "":
		cmd.inputs = nil
		p.parseScript(script, cmd)
		p.directory = cmd.directory
	default:
		cmd.definitions = cmd.listDefinitions()
		p.commands = append(p.commands, cmd)
	}
}

// getLiteralText returns word without its quotes, or "" if it depends on a variable other than PWD or on a command.
func getLiteralText(word *syntax.Word) string {
	fields, err := expand.Fields(&expand.Config{
		Env:       expand.ListEnviron("PWD=."),
		NoUnset:   true,
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", nil },
	}, word)
	if err != nil || len(fields) != 1 {
		return ""
	}
	return fields[0]
}

// removeWrappers returns the command that a prefix such as "env A=1 timeout 60" or "python -m" runs.
func removeWrappers(args []argument) []argument {
	for len(args) > 1 {
		program, next := args[0].text, args[1].text
		switch {
		case matchesAny(wrappers, program):
			args = args[1:]
		case matchesAny(launchers, program) && (next == "run" || next == "exec"), strings.HasPrefix(program, "python") && next == "-m":
			args = args[2:]
		default:
			return args
		}
		for len(args) > 0 && matchesAny([]string{"-*", "[0-9]*", "*=*", "*=*/**"}, args[0].text) {
			args = args[1:]
		}
	}
	return args
}

func (c command) getProgram() string { return path.Base(c.args[0].text) }

func (c command) resolvePath(name string) string {
	if name == "" || path.IsAbs(name) {
		return "/" // no path in a repository
	}
	name, _, _ = strings.Cut(name, "::") // the ID of a test in that file
	return path.Join(c.directory, name)
}

// getOption returns the value of the first option that has one of names, or "".
func (c command) getOption(names ...string) string {
	for i, arg := range c.args {
		name, value, hasValue := strings.Cut(arg.text, "=")
		switch {
		case !slices.Contains(names, name):
		case hasValue:
			return value
		case i+1 < len(c.args):
			return c.args[i+1].text
		}
	}
	return ""
}

// listOperands returns the arguments that are neither options nor the values of valueOptions.
func (c command) listOperands(valueOptions ...string) (operands []argument) {
	for i, arg := range c.args[1:] {
		if arg.text != "" && !strings.HasPrefix(arg.text, "-") && !slices.Contains(valueOptions, c.args[i].text) {
			operands = append(operands, arg)
		}
	}
	return operands
}

// getScript returns the file that the command executes, or "".
func (c command) getScript() string {
	if !matchesAny(interpreters, c.getProgram()) {
		if strings.Contains(c.args[0].text, "/") {
			return c.args[0].text
		}
		return ""
	}
	operands := c.listOperands("-o", "-euo", "-r", "--require", "--import", "-W", "-X", "-I")
	if len(operands) == 0 {
		return strings.Join(c.inputs, "")
	}
	for _, arg := range c.args[1:slices.Index(c.args, operands[0])] {
		isShellOption := arg.text == "-e" && matchesAny(shells, c.getProgram())
		if !isShellOption && slices.Contains([]string{"-n", "-c", "-e", "-l", "--check"}, arg.text) { // a syntax check or inline code
			return ""
		}
	}
	return operands[0].text
}

// listDefinitions returns the files that define the check: a script whose status is the result, a
// configuration, the expected output, and any operand whose name says so.
func (c command) listDefinitions() (patterns []string) {
	program := c.getProgram()
	names := []string{c.getOption("--config", "--rcfile", "--config-file", "--configuration", "--require")}
	if matchesAny([]string{"{,g}make", "{,g}awk", "{,e,f}grep", "sed", "jq", "just", "pytest", "jest", "vitest", "eslint", "*sum"}, program) {
		names = append(names, c.getOption("-f", "--file", "--makefile"), c.getOption("-c"))
	}
	if script := c.getScript(); !c.isObserved || hasCheckWord(script) {
		names = append(names, script)
	}
	operands := c.listOperands()
	for _, operand := range operands {
		isExpectedOutput := matchesAny(comparers, program) && len(operands) == 1
		if isExpectedOutput || hasCheckWord(operand.text) && c.canNameDefinition(operand.text) {
			names = append(names, operand.text)
		}
	}
	for _, input := range c.inputs {
		if hasCheckWord(input) {
			names = append(names, input)
		}
	}
	for _, name := range names {
		patterns = append(patterns, c.resolvePath(name))
	}
	return patterns
}

// canNameDefinition excludes the operands that are searched or compiled, whatever their names.
func (c command) canNameDefinition(name string) bool {
	isSource := matchesAny([]string{"*.{c,cc,cpp,go,rs,java,py,js,ts,rb}"}, path.Base(name))
	isRun := slices.ContainsFunc(c.args, func(arg argument) bool { return arg.text == "run" })
	return !matchesAny(inspectors, c.getProgram()) && (!isSource || isRun || matchesAny(testRunners, c.getProgram()))
}

func hasCheckWord(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool { return matchesAny(checkWords, word) })
}

// dependsOn reports whether the file name defines what the command checks.
func (c command) dependsOn(name string) bool {
	return slices.ContainsFunc(c.definitions, func(pattern string) bool {
		isInComparedDirectory := matchesAny(comparers, c.getProgram()) && strings.HasPrefix(name, pattern+"/")
		return pattern == name || isInComparedDirectory || doublestar.MatchUnvalidated(pattern, name)
	})
}

// namesFile reports whether the path name is one of the command's words.
func (c command) namesFile(name string) bool {
	return slices.ContainsFunc(c.args, func(arg argument) bool { return c.resolvePath(arg.text) == name }) ||
		slices.ContainsFunc(c.inputs, func(input string) bool { return c.resolvePath(input) == name })
}
