package record

// KindPatch is the kind of a Patch, which spawn prints before a run-end.
const KindPatch = "patch"

// MaxPatchBytes limits the diff that is stored with a thread.
const MaxPatchBytes = 4 << 20

// A Patch is the difference between a thread's branch and its base.
type Patch struct {
	Head
	Base   string      `json:"base"`
	Commit string      `json:"commit"`
	Files  []FileStats `json:"files,omitempty"`
	// Diff is a unified diff. It has each file completely or not at all, so it applies even if it is truncated.
	Diff             []byte `json:"base64,omitempty"`
	OmittedFileCount int    `json:"omittedFiles,omitempty"` // the changed files that are not in Diff
	Redacted         bool   `json:"redacted,omitempty"`     // secrets in Diff were replaced
}

// FileStats measure the change to one file.
type FileStats struct {
	Path       string `json:"path"` // "OLD => NEW" for a rename, as git abbreviates it
	Insertions int    `json:"insertions,omitempty"`
	Deletions  int    `json:"deletions,omitempty"`
	Binary     bool   `json:"binary,omitempty"`
	Omitted    bool   `json:"omitted,omitempty"` // the file is not in Patch.Diff
}

// FormatRevisionRange returns the range from base to commit, which identifies a patch.
func FormatRevisionRange(base, commit string) string { return base + ".." + commit }
