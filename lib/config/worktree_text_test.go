package config

import "testing"

func TestWorktreeAndMergeAcceptTOMLBooleans(t *testing.T) {
	for value, expected := range map[string]string{`true`: "HEAD", `false`: "", `"main"`: "main", `""`: ""} {
		var options Options
		err := DecodeTOML("config.toml", []byte("worktree = "+value+"\nmerge = "+value), &options)
		if err != nil || string(options.Worktree) != expected || string(options.Merge) != expected {
			t.Errorf("%s: expected %q, actual %q and %q (error: %v)", value, expected, options.Worktree, options.Merge, err)
		}
	}
}
