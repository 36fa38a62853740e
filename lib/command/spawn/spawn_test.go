package spawn

import (
	"os"
	"slices"
	"testing"

	"convoy/lib/command/commandtest"
	"convoy/lib/config"
	"convoy/lib/exitcode"
)

func TestProfileOptionsApplyOnlyToTheirRuntime(t *testing.T) {
	fixture := commandtest.New(t)
	cfg := &config.Config{Profile: config.Profile{Runtime: "codex", Model: "large", SystemPrompt: "brief"}}
	for _, test := range []struct {
		args     []string
		expected [3]string // runtime, model and system prompt
	}{
		{[]string{"hello"}, [3]string{"codex", "large", "brief"}},
		{[]string{"--model", "small", "hello"}, [3]string{"codex", "small", "brief"}},
		{[]string{"-r", "claude-code", "hello"}, [3]string{"claude-code", "", "brief"}},
		{[]string{"-r", "shell", "true"}, [3]string{"shell", "", ""}},
	} {
		c := &command{}
		fixture.Parse(c, test.args...)
		request, err := c.buildRunRequest(cfg)
		commandtest.RequireNoError(t, err)
		actual := [3]string{request.Runtime.ConfiguredName, request.Model, request.SystemPrompt}
		if actual != test.expected {
			t.Errorf("%q: expected %q, actual %q", test.args, test.expected, actual)
		}
	}
}

func TestPlainCommandInheritsStdin(t *testing.T) {
	expected := []string{"uname", "-s"}
	request, err := (&command{Args: expected}).buildRunRequest(&config.Config{})
	commandtest.RequireNoError(t, err)
	if !slices.Equal(request.Command, expected) || request.Args != nil {
		t.Errorf("expected command %q and no runtime arguments, actual %q and %q", expected, request.Command, request.Args)
	}
	if request.Stdin != os.Stdin {
		t.Errorf("expected stdin to be inherited, actual %v", request.Stdin)
	}
}

func TestInvalidCommandLinesAreRejected(t *testing.T) {
	fixture := commandtest.New(t)
	fixture.Run(&command{}, "-r", "shell").AssertExit(exitcode.Usage, "nothing to run")
	fixture.Run(&command{}, "--model", "large").AssertExit(exitcode.Usage, "carry their own settings")
	fixture.Run(&command{}, "-r", "shell", "--replace", "true").AssertExit(exitcode.Usage, "--replace needs --scope")
	fixture.Run(&command{}, "-r", "shell", "--pty", "--stdin", "closed", "true").AssertExit(exitcode.Usage, "cannot be used with --pty")
	fixture.RunWithInput(" \n", &command{}, "-r", "shell", "-").AssertExit(exitcode.Usage, "the prompt is empty")
}
