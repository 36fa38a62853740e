package runtime

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"convoy/lib/config"
	"convoy/lib/testutil"
)

func TestProbe(t *testing.T) {
	directory := t.TempDir()
	t.Setenv("PATH", directory)
	t.Setenv("HOME", directory)
	t.Setenv("CONVOY_API_KEY", "secret")
	for name, script := range map[string]string{
		"good":   `set -m; /bin/sleep 100 & echo $! >"$HOME/pid"; echo "good $V $1$CONVOY_API_KEY"; echo more`,
		"broken": "echo usage; exit 2",
		"script": `: >"$HOME/ran"`,
	} {
		if err := os.WriteFile(filepath.Join(directory, name), []byte("#!/bin/bash\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	infos := map[string]Info{}
	for _, info := range Probe(map[string]config.Runtime{
		"versioned":   {Command: "good", Env: map[string]string{"V": "1.2"}},
		"unversioned": {Command: "broken"},
		"script":      {Extends: "shell", Command: "script"},
		"misspelled":  {Extends: "shel"},
		"directory":   {Command: directory},
		"with-flag":   {Command: "good --flag"},
	}) {
		infos[info.Runtime] = info
	}

	if actual := infos["versioned"]; actual.Version != "good 1.2 --version" || actual.Executable != directory+"/good" {
		t.Errorf(`expected version "good 1.2 --version" and executable %s/good, actual %+v`, directory, actual)
	}
	if actual := infos["unversioned"]; actual.Version != "" || actual.Why != "" {
		t.Errorf("expected no version and no error, actual %+v", actual)
	}
	if actual := infos["script"]; !actual.Script {
		t.Errorf("expected the Script capability, actual %+v", actual)
	}
	if _, err := os.Stat(directory + "/ran"); err == nil {
		t.Error("expected Probe not to run a script runtime's command, but it did")
	}
	for name, expected := range map[string]string{
		"directory":  "is a directory",
		"with-flag":  "arguments separately",
		"misspelled": "the nearest is shell",
		Default:      "npm install",
	} {
		if actual := infos[name].Why; !strings.Contains(actual, expected) {
			t.Errorf("runtime %s: expected an error containing %q, actual %q", name, expected, actual)
		}
	}

	data, err := os.ReadFile(directory + "/pid")
	if err != nil {
		t.Fatal(err)
	}
	pid := strings.TrimSpace(string(data))
	hasChildExited := func() bool {
		commandLine, _ := os.ReadFile("/proc/" + pid + "/cmdline")
		return !strings.Contains(string(commandLine), "sleep")
	}
	if !testutil.WaitUntil(hasChildExited) {
		t.Errorf("timed out waiting for child process %s to be terminated", pid)
	}
}
