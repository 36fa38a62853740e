// Package enqueue converts a user's request to a draft message for the store. A setting is taken
// from the request if it is there, or else from the thread, or else from the profile.
package enqueue

import (
	"cmp"
	"mime"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

// MaxInputBytes limits the size of a prompt, and the total size of one message's attachments.
const MaxInputBytes = 32 << 20

// A Request is a message to send, as specified by flags or by a line of JSON.
type Request struct {
	Prompt string `kong:"-" json:"prompt"`
	Thread string `short:"t" json:"thread,omitempty" placeholder:"THREAD" help:"Thread to continue or create (default: a new one)."`
	config.Options
	File    config.List           `sep:"none" json:"file,omitempty" placeholder:"PATH" help:"Attach an image or file."`
	Key     string                `json:"key,omitempty" placeholder:"KEY" help:"Queue nothing if a message has been sent with this key."`
	Steer   bool                  `json:"steer,omitempty" help:"Deliver the message to the running turn, if the runtime supports it."`
	Needs   config.List           `sep:"none" json:"needs,omitempty" placeholder:"THREAD" help:"Start only when this thread, or all that match this glob now, have succeeded."`
	At      config.TimeExpression `json:"at,omitempty" placeholder:"TIME" help:"Start no sooner than this: 07:00, +2h, or a date and time."`
	Session string                `json:"session,omitempty" placeholder:"ID" help:"Continue a session that was started in the agent's own interface."`
	Fork    string                `json:"fork,omitempty" placeholder:"THREAD" help:"Begin a new thread from the conversation, branch and settings of THREAD."`
	Fresh   bool                  `json:"fresh,omitempty" help:"Start a new session, which receives a summary of the thread so far."`
	Host    string                `json:"host,omitempty" placeholder:"NAME" help:"Run only on this host."`
}

// ListCompletions returns the values that shell completion offers for flag.
func (*Request) ListCompletions(flag string) []string { return runtime.ListCompletions(flag) }

// A Batch builds drafts that are sent together. It asks git about each directory only once.
type Batch struct {
	cfg       *config.Config
	checkouts checkoutCache
}

// NewBatch returns a Batch that takes its profile and runtimes from cfg.
func NewBatch(cfg *config.Config) *Batch { return &Batch{cfg: cfg, checkouts: checkoutCache{}} }

// BuildDraft is Batch.BuildDraft for a draft that is sent alone.
func BuildDraft(cfg *config.Config, requests ...*Request) (*store.Draft, error) {
	return NewBatch(cfg).BuildDraft(requests...)
}

// BuildDraft merges requests into one draft. Later requests override earlier ones, except that
// attachments and dependencies accumulate.
func (b *Batch) BuildDraft(requests ...*Request) (*store.Draft, error) {
	draft := &store.Draft{}
	var layers []config.Options
	var attachmentPaths []string
	var startExpression config.TimeExpression
	for _, request := range requests {
		draft.Thread = cmp.Or(request.Thread, draft.Thread)
		draft.Prompt = cmp.Or(request.Prompt, draft.Prompt)
		draft.Key = cmp.Or(request.Key, draft.Key)
		draft.Session = cmp.Or(request.Session, draft.Session)
		draft.Fork = cmp.Or(request.Fork, draft.Fork)
		draft.Fresh = request.Fresh || draft.Fresh
		draft.Host = cmp.Or(request.Host, draft.Host)
		draft.Steer = request.Steer || draft.Steer
		draft.Needs = append(draft.Needs, request.Needs...)
		startExpression = cmp.Or(request.At, startExpression)
		layers = append(layers, request.Options)
		attachmentPaths = append(attachmentPaths, request.File...)
	}
	if draft.Session != "" && (draft.Fork != "" || draft.Fresh) {
		return nil, exitcode.Usage.Errorf("--session cannot be used with --fork or --fresh, which start a new session")
	}
	var err error
	if draft.At, err = resolveStartTime(startExpression); err != nil {
		return nil, err
	}
	if draft.Prompt, err = normalizePrompt(draft.Prompt); err != nil {
		return nil, err
	}
	draft.Configure = func(thread *store.ThreadConfig) error {
		previous := thread.Settings
		if err := configureThread(b.cfg, thread, draft, layers); err != nil {
			return err
		}
		return b.checkouts.configureDraftWorktree(thread, previous, draft)
	}
	draft.Files, err = readAttachments(attachmentPaths)
	return draft, err
}

// resolveStartTime returns the time that --at means, or 0 if expression is "".
func resolveStartTime(expression config.TimeExpression) (record.Time, error) {
	if expression == "" {
		return 0, nil
	}
	startTime, err := expression.ResolveFuture(time.Now())
	if err != nil {
		return 0, exitcode.Usage.Errorf("--at: %w", err)
	}
	return record.TimeOf(startTime), nil
}

// normalizePrompt returns prompt as it is stored, or an error if it is too long or is not text.
func normalizePrompt(prompt string) (string, error) {
	prompt = textutil.NormalizeTextFile(prompt)
	switch {
	case len(prompt) > MaxInputBytes:
		return "", exitcode.Usage.Errorf("the prompt is longer than %d MiB", MaxInputBytes>>20)
	case !utf8.ValidString(prompt):
		return "", exitcode.Usage.Errorf("the prompt is not UTF-8 text").Hintf("convert it with iconv, or attach it with --file")
	}
	return prompt, nil
}

func readAttachments(paths []string) ([]record.File, error) {
	var files []record.File
	remainingBytes := int64(MaxInputBytes)
	for _, path := range paths {
		data, err := readFileWithLimit(config.ExpandHome(path), remainingBytes)
		if err != nil {
			return nil, exitcode.Usage.Errorf("--file: %w", err)
		}
		remainingBytes -= int64(len(data))
		if remainingBytes < 0 {
			return nil, exitcode.Usage.Errorf("--file %s: a message's attachments exceed %d MiB in total", path, MaxInputBytes>>20)
		}
		files = append(files, record.File{Name: filepath.Base(path), MediaType: DetectMediaType(path, data), Data: data})
	}
	return files, nil
}

func readFileWithLimit(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readWithLimit(file, limit)
}

// DetectMediaType returns the media type of an attachment: an image or PDF type according to
// the extension of name, or else text/plain or application/octet-stream according to data.
func DetectMediaType(name string, data []byte) string {
	mediaType, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(name)), ";")
	switch mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf":
		return mediaType
	}
	if utf8.Valid(data) && !slices.Contains(data, 0) {
		return "text/plain"
	}
	return "application/octet-stream"
}
