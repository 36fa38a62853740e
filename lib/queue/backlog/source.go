package backlog

// This file derives keys and thread names. Users' databases store both, so a change to the
// derivation would queue every imported task again.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"convoy/lib/execution/worktree"
	"convoy/lib/textutil"
)

const (
	maxLabelBytes    = 20
	maxSlugBytes     = 40
	threadHashLength = 8
	keyHashLength    = 26
)

// A source is where a backlog comes from.
type source struct {
	identity string // differs between any two sources
	label    string // begins the thread name of a task whose id does not say what it belongs to
}

// identifySource returns the source that is called name, or else that of path, which is "" for stdin.
// A path has the same source in every worktree of its repository.
func identifySource(path, name string) source {
	if name != "" {
		return source{identity: "name\x00" + name, label: name}
	}
	label := "task"
	absolutePath := resolvePath(path)
	directory := absolutePath
	if path != "" {
		label = strings.TrimSuffix(filepath.Base(absolutePath), filepath.Ext(absolutePath))
	}
	if info, err := os.Stat(absolutePath); err != nil || !info.IsDir() {
		directory = filepath.Dir(absolutePath)
	}
	repository, err := worktree.OpenSource(context.Background(), directory)
	if err != nil {
		return source{identity: "path\x00" + absolutePath, label: label}
	}
	identity := "repository\x00" + resolvePath(repository.CommonDir)
	if path != "" {
		identity += "\x00" + findPathInCheckout(absolutePath)
	}
	return source{identity: identity, label: label}
}

// resolvePath makes path absolute and resolves its symbolic links, as far as either is possible.
func resolvePath(path string) string {
	absolutePath, _ := filepath.Abs(path)
	resolvedPath, _ := filepath.EvalSymlinks(absolutePath)
	return cmp.Or(resolvedPath, absolutePath, path)
}

// findPathInCheckout returns absolutePath relative to its closest ancestor that contains .git.
func findPathInCheckout(absolutePath string) string {
	parent := filepath.Dir(absolutePath)
	if _, err := os.Lstat(filepath.Join(absolutePath, ".git")); err == nil || parent == absolutePath {
		return "."
	}
	return filepath.Join(findPathInCheckout(parent), filepath.Base(absolutePath))
}

// deriveNames returns the thread name and the idempotency key of t.
func (s source) deriveNames(t *task) (thread, key string) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d", s.identity, t.scope, t.id, t.idKind, t.occurrence))
	hash := strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))
	label := s.label
	switch {
	case t.idKind == idIssueNumber:
		label = "issue"
	case t.idKind == idExplicit && strings.IndexFunc(t.id, unicode.IsLetter) == 0:
		label = ""
	}
	thread = textutil.JoinNonEmpty("-", formatSlug(label, maxLabelBytes), formatSlug(t.scope, maxLabelBytes),
		formatSlug(t.id, maxSlugBytes), hash[:threadHashLength])
	return thread, "import/" + hash[:keyHashLength]
}

// formatSlug joins the words of text with hyphens, up to maxBytes. The result is valid in a branch name.
func formatSlug(text string, maxBytes int) string {
	isSeparator := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }
	slug := strings.Join(strings.FieldsFunc(strings.ToLower(text), isSeparator), "-")
	if len(slug) <= maxBytes {
		return slug
	}
	if wordEnd := strings.LastIndexByte(slug[:maxBytes+1], '-'); wordEnd > 0 {
		return slug[:wordEnd]
	}
	return textutil.TruncateUTF8(slug, maxBytes)
}
