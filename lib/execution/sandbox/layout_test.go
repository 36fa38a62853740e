package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestLayoutFollowsOnlyTrustedLinks(t *testing.T) {
	home, _ := resolvePath(t.TempDir())
	for _, dir := range []string{"keys", "dotfiles", "project"} {
		if err := os.Mkdir(filepath.Join(home, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"settings": "dotfiles", "project/bin": "../keys", "loop": "loop"} {
		if err := os.Symlink(target, filepath.Join(home, link)); err != nil {
			t.Fatal(err)
		}
	}
	layout, err := NewLayout(slices.Concat(
		NewMountsIn(home, Visible, ".", "settings", "project/bin", "loop", "missing"),
		NewMountsIn(home, Writable, "project"),
		NewMounts(Private, home),
	))
	if err != nil {
		t.Fatal(err)
	}
	expected := []string{
		"--tmpfs", home,
		"--ro-bind", home + "/dotfiles", home + "/dotfiles",
		"--bind", home + "/project", home + "/project",
		"--symlink", "dotfiles", home + "/settings",
	}
	if !slices.Equal(layout.arguments, expected) {
		t.Errorf("expected arguments %q, actual %q", expected, layout.arguments)
	}
}

func TestAddGoProxy(t *testing.T) {
	for proxies, expected := range map[string]string{
		"https://a,direct": "https://a|file:///cache,direct",
		"https://a":        "https://a|file:///cache",
		"off":              "file:///cache,off",
	} {
		if actual := addGoProxy(proxies, "/cache"); actual != expected {
			t.Errorf("GOPROXY=%s: expected %q, actual %q", proxies, expected, actual)
		}
	}
}
