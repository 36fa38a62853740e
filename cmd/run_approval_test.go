package cmd_test

import (
	"regexp"
	"strings"
	"testing"
)

func TestRunAsksOnItsTerminal(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.writeFile("agent", `
ask 'make one'
ask 'make two'; ask 'make two'
ask 'make three'
ask_question
request_approval AskUserQuestion '{"questions":[{"question":"Size?"},{"question":"Shape?"}]}'
request_approval AskUserQuestion '{"questions":[{"question":"Left?"},{"question":"Right?"}]}'
request_approval ExitPlanMode '{"plan":"First dig, then build."}'
ask 'make four'`)
	w := env.openTerminal(80, 24, "sh", "-c", `PATH=$TESTDATA/fake-agent:$PATH exec convoy-run --final '[[. ./agent]]'`)
	for _, step := range [][2]string{
		{`make one\s+\[y\]es`, "a smaller change, please"},
		{`only "no" can be followed by a reason[^?]*\? $`, "Y"},
		{`make two\s+\[y\]es`, "a"},
		{`make three\s+\[y\]es`, "no, too slow"},
		{`Which\?\s+red\s+blue\s+Your answer`, "dark blue"},
		{`Size\?\s+Your answer`, "very big"},
		{`Shape\?\s+Your answer`, "round"},
		{`Left\?\s+Your answer`, "deny"},
		{`First dig, then build\.\s+Go ahead`, "yes"},
	} {
		w.waitForText(step[0])
		w.sendKeys(step[1] + "\r")
	}
	w.waitForText(`make four\s+\[y\]es`)
	w.sendKeys("\x04")
	answerHintPattern := regexp.MustCompile(`convoy-answer (\S+),`)
	w.waitForText(answerHintPattern.String())
	env.runCommand("convoy-answer", answerHintPattern.FindStringSubmatch(w.getOutput())[1], "allow")
	w.waitForText("finished")
	env.requireNoError(w.cmd.Wait())

	const allow, deny = `"behavior":"allow"`, `"behavior":"deny"`
	agentInput := strings.Split(env.readFile("responses"), "\n")
	for i, expected := range []string{allow, allow, allow, deny + `,"message":"too slow"`, `"Which?":"dark blue"`,
		`"Shape?":"round","Size?":"very big"`, deny, allow, allow} {
		if !strings.Contains(agentInput[i], expected) {
			t.Errorf("answer %d: expected %s, actual %s", i, expected, agentInput[i])
		}
	}
}
