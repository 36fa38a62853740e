package config

import (
	"regexp"
	"strings"

	"github.com/alecthomas/kong"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A MergeTarget is the value of --merge. Like a WorktreeBase, it is HEAD if the flag has no value.
type MergeTarget string

// IsBool implements kong.BoolMapperValue.
func (MergeTarget) IsBool() bool { return true }

// Decode implements kong.MapperValue.
func (t *MergeTarget) Decode(ctx *kong.DecodeContext) error { return (*WorktreeBase)(t).Decode(ctx) }

// UnmarshalJSON accepts a string, or true for the default branch.
func (t *MergeTarget) UnmarshalJSON(data []byte) error { return (*WorktreeBase)(t).UnmarshalJSON(data) }

// applyTo sets settings.Merge, unless t is empty.
func (t MergeTarget) applyTo(settings *record.Settings) error {
	switch t {
	case "":
		return nil
	case record.DefaultBase:
		settings.Merge = &record.MergeOptions{}
		return nil
	}
	branch, err := ParseBranchName("--merge", string(t))
	settings.Merge = &record.MergeOptions{Onto: branch}
	return err
}

// ParseBranchName returns the value of flag without refs/heads/, or a usage error if it cannot name a branch.
func ParseBranchName(flag, value string) (string, error) {
	name := strings.TrimPrefix(value, "refs/heads/")
	if isInvalid, _ := regexp.MatchString(`^$|^[-/]|[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|/$`, name); isInvalid {
		return "", exitcode.Usage.Errorf("invalid %s value %q: must be the name of a local branch", flag, textutil.TruncateUTF8(value, 200))
	}
	return name, nil
}
