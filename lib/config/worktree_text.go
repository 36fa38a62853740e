package config

import "convoy/lib/record"

// UnmarshalText decodes a TOML value: a string, true for HEAD, or false for none.
func (b *WorktreeBase) UnmarshalText(text []byte) error {
	switch string(text) {
	case "true":
		*b = record.DefaultBase
	case "false":
		*b = ""
	default:
		*b = WorktreeBase(text)
	}
	return nil
}

// UnmarshalText decodes a TOML value: a string, true for the default branch, or false for none.
func (t *MergeTarget) UnmarshalText(text []byte) error { return (*WorktreeBase)(t).UnmarshalText(text) }
