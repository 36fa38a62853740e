package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"convoy/lib/exitcode"
)

// writeConfigFile writes content to a temporary file named c.toml, and returns its path.
func writeConfigFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.toml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoadErrorsNameLineAndKey(t *testing.T) {
	for _, test := range []struct{ content, expected string }{
		{"[profile.a]", "1: profile: unknown key; the nearest is profiles,"},
		{"[profiles.a]\n\nmodl = 'x'", "3: profiles.a.modl: unknown key; the nearest is mode"},
		{"[profiles.a]\nmode = 'auot'", `2: profiles.a.mode: unknown value "auot"; the nearest is auto,`},
		{"[profiles.a]\ntimeout = '5 parsecs'", `2: profiles.a.timeout: "5 parsecs" is not a duration`},
		{"[profiles.a]\ntimeout = -5", `2: profiles.a.timeout: "-5" is not a duration`},
		{"[profiles.a]\ntimeout = ['5s']", "2: profiles.a.timeout: must be a duration"},
		{"[profiles.a]\nrows = 'x'", "2: profiles.a.rows: must be an integer"},
		{"[profiles.a]\nallow = 'edit:*'", "2: profiles.a.allow: must be a list of strings"},
		{"[profiles.a]\nallow = [1]", "2: profiles.a.allow: must be a list of strings"},
		{"[profiles.a]\nallow = ['ls']", `2: profiles.a.allow: rule "ls"`},
		{"[profiles.a]\nmodel = x", "2: "},
		{"default_profile = 'wrk'\n[profiles.work]", `1: default_profile: no profile "wrk"; the nearest is work,`},
		{"[runtimes.a]\noutput = 'jsnl'", `2: runtimes.a.output: unknown value "jsnl"; the nearest is jsonl,`},
		{"[runtimes]\n\na = { session_mode = 'no' }", `3: runtimes.a.session_mode: unknown value "no"; the nearest is none,`},
		{"[runtimes.a]\nresumeArgs = []", "2: runtimes.a.resumeArgs: unknown key; the nearest is resume_args,"},
		{"[runtimes.a]\nresume_args = ['-c']", "2: runtimes.a.resume_args: no argument passes the ID"},
		{"[runtimes.a]\nextends = 'shell'\ninput = 'stdin'", "3: runtimes.a.input: has no effect"},
		{"[runtimes.a]\nsession_mode = 'always'", "2: runtimes.a.session_mode: always needs session_arg"},
		{"[runtimes.a]\nwatchdog.fresh = { min = '2h', max = '1h' }", "2: runtimes.a.watchdog.fresh.min: 2h0m0s is greater than max"},
	} {
		windowsContent := byteOrderMark + strings.ReplaceAll(test.content, "\n", "\r\n")
		for _, content := range []string{test.content, windowsContent} {
			_, err := Flags{Config: writeConfigFile(t, content)}.Load()
			commandErr, ok := errors.AsType[*exitcode.CommandError](err)
			if !ok || commandErr.Status != exitcode.Usage {
				t.Errorf("%q: expected a usage error, actual %v", content, err)
				continue
			}
			expected := "c.toml:" + test.expected
			if actual := commandErr.Error() + "; " + commandErr.Hint; !strings.Contains(actual, expected) {
				t.Errorf("%q: expected an error that contains %q, actual %q", content, expected, actual)
			}
		}
	}
}

func TestSuggestNameMatchesPrefixBeforeHyphen(t *testing.T) {
	const expected = "the nearest is claude-code,"
	if actual := SuggestName("cluade", []string{"codex", "claude-code"}); !strings.HasPrefix(actual, expected) {
		t.Errorf("expected a hint that starts with %q, actual %q", expected, actual)
	}
}

func TestLoadSelectsAndNormalizesProfiles(t *testing.T) {
	path := writeConfigFile(t, `default_profile = "d"
		profiles.d = { model = "d", db = "postgres://host/db", timeout = 90, mode = "Plan" }
		profiles.outer = { model = "outer", cwd = "src", db = "q.db" }
		profiles.inner = { model = "inner", cwd = "src/in" }`)
	root := filepath.Dir(path)
	for _, test := range []struct{ workDir, profileFlag, expectedModel string }{
		{"src/in/x", "", "inner"},
		{"src/inner", "", "outer"},
		{"src2", "", "d"},
		{"src/in", "outer", "outer"},
	} {
		if err := os.MkdirAll(filepath.Join(root, test.workDir), 0o755); err != nil {
			t.Fatal(err)
		}
		t.Chdir(filepath.Join(root, test.workDir))
		config, err := Flags{Config: path, Profile: test.profileFlag}.Load()
		if err != nil {
			t.Fatalf("%+v: expected no error, actual %v", test, err)
		}
		for _, field := range []struct {
			name             string
			expected, actual any
		}{
			{"selected model", test.expectedModel, config.Profile.Model},
			{"outer.cwd", root + "/src", config.Profiles["outer"].Cwd},
			{"outer.db", root + "/q.db", config.Profiles["outer"].DB},
			{"d.db", "postgres://host/db", config.Profiles["d"].DB},
			{"d.timeout", int64(90_000), config.Profiles["d"].Timeout.ToSettingMs()},
			{"d.mode", "plan", config.Profiles["d"].Mode},
		} {
			if field.actual != field.expected {
				t.Errorf("in %s: expected %s %v, actual %v", test.workDir, field.name, field.expected, field.actual)
			}
		}
	}
}
