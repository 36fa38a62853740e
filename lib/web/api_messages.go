package web

// This file is the API for sending messages, as in convoy-send(1). A request must contain all
// of its data: it cannot refer to a file or an environment variable of the server.

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/queue/enqueue"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

// maxMessageBytes is enough for the longest prompt together with the largest attachments in base64.
const maxMessageBytes = 3 * enqueue.MaxInputBytes

// postMessage accepts one line of convoy-send --jsonl, with "files": [{name, base64}] instead of "file".
func (s *Server) postMessage(w http.ResponseWriter, r *http.Request) error {
	var files []record.File
	request, err := readMessageRequest(r, extraField{"files", &files})
	if err != nil {
		return err
	}
	pathThread := r.PathValue("thread")
	if pathThread != "" && request.Thread != "" && request.Thread != pathThread {
		return exitcode.Usage.Errorf("the path and the body name different threads: %q and %q",
			textutil.TruncateUTF8(pathThread, 80), textutil.TruncateUTF8(request.Thread, 80))
	}
	request.Thread = cmp.Or(pathThread, request.Thread)
	message, err := s.enqueueMessage(r.Context(), request, files)
	if err != nil {
		return err
	}
	return writeJSON(w, message)
}

// An extraField is a key that a route accepts in addition to those of enqueue.Request.
type extraField struct {
	key    string
	target any // the pointer into which its value is decoded
}

// readMessageRequest decodes the body of r as a line of convoy-send --jsonl that may also contain extraFields.
func readMessageRequest(r *http.Request, extraFields ...extraField) (*enqueue.Request, error) {
	data, err := readBody(r, maxMessageBytes)
	if err != nil {
		return nil, err
	}
	var fields map[string]record.RawJSON
	if err := decodeJSONObject(record.TrimLine(data), &fields); err != nil {
		return nil, err
	}
	for _, extra := range extraFields {
		value, present := fields[extra.key]
		if !present {
			continue
		}
		if decodeJSONValue(value, extra.target) != nil {
			return nil, exitcode.Usage.Errorf("invalid value for key %q", extra.key).
				Hintf("/api/openapi.json describes its format")
		}
		delete(fields, extra.key)
	}
	return enqueue.ParseRequest(record.Marshal(fields))
}

// enqueueMessage validates a client's request, and queues it with the uploaded files as its attachments.
func (s *Server) enqueueMessage(ctx context.Context, request *enqueue.Request, files []record.File) (*store.Message, error) {
	if len(request.File) > 0 {
		return nil, exitcode.Usage.Errorf(`the key "file" is not allowed, because it names a file on the server`).
			Hintf(`upload it, as "files":[{"name":…,"base64":…}]`)
	}
	if err := checkEnvHasValues(request.Env); err != nil {
		return nil, err
	}
	draft, err := enqueue.BuildDraft(s.cfg, request)
	if err != nil {
		return nil, err
	}
	attachments, err := buildAttachments(files)
	if err != nil {
		return nil, err
	}
	draft.Files = append(draft.Files, attachments...)
	results, err := s.db.Send(ctx, draft)
	if err != nil {
		return nil, err
	}
	return &results[0].Message, results[0].Err
}

// buildAttachments checks the names and total size of files, and returns them with base names and media types.
func buildAttachments(files []record.File) ([]record.File, error) {
	var attachments []record.File
	totalBytes := 0
	for _, file := range files {
		totalBytes += len(file.Data)
		if totalBytes > enqueue.MaxInputBytes {
			err := exitcode.Usage.Errorf("the attachments of a message must not exceed %d MiB in total", enqueue.MaxInputBytes>>20)
			return nil, withHTTPStatus(http.StatusRequestEntityTooLarge, err)
		}
		name := path.Base(strings.ReplaceAll(file.Name, `\`, "/"))
		if strings.Trim(name, "./") == "" || name != textutil.FormatOneLine(name, 255) {
			return nil, exitcode.Usage.Errorf("invalid file name %q", textutil.TruncateUTF8(file.Name, 80))
		}
		attachments = append(attachments, record.File{
			Name:      name,
			MediaType: enqueue.DetectMediaType(name, file.Data),
			Data:      file.Data,
		})
	}
	return attachments, nil
}

// checkEnvHasValues returns an error unless every entry of env has the form NAME=VALUE.
// The error omits the entry, which may be a secret.
func checkEnvHasValues(env []string) error {
	for _, entry := range env {
		if !strings.Contains(entry, "=") {
			return exitcode.Usage.Errorf(`each entry of "env" must be NAME=VALUE: a name alone would copy the server's variable`)
		}
	}
	return nil
}
