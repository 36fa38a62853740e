package web

// This file is the endpoint for the AI SDK's useChat, which posts a whole conversation. The
// conversation's id names a thread, which already has the history, so only the last message is queued.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/transcript"
)

// A uiMessage is the AI SDK's UIMessage. Its JSON encoding is hashed into idempotency keys,
// so the names and the order of its fields must not change.
type uiMessage struct {
	ID, Role string
	Parts    []struct{ Type, Text, URL, Filename, MediaType string }
}

// extractContent returns the text and the files of m. A file must be a data: URL, because the server fetches nothing.
func (m *uiMessage) extractContent() (prompt string, files []record.File, err error) {
	var texts []string
	for i, part := range m.Parts {
		switch part.Type {
		case "text":
			texts = append(texts, part.Text)
		case "file":
			_, encoded, _ := strings.Cut(part.URL, ";base64,")
			data, err := base64.StdEncoding.DecodeString(encoded)
			if err != nil || encoded == "" || !strings.HasPrefix(part.URL, "data:") {
				return "", nil, exitcode.Usage.Errorf(`the "url" of file part %d must be a data: URL in base64`, i+1)
			}
			_, extension, _ := strings.Cut(part.MediaType, "/")
			name := cmp.Or(part.Filename, fmt.Sprintf("file-%d.%s", i+1, extension))
			files = append(files, record.File{Name: name, Data: data})
		}
	}
	return strings.Join(texts, "\n\n"), files, nil
}

// postChat accepts the body that useChat sends, which may also contain any key of enqueue.Request.
func (s *Server) postChat(w http.ResponseWriter, r *http.Request) error {
	var chatID, trigger, unusedMessageID string
	var messages []uiMessage
	request, err := readMessageRequest(r,
		extraField{"id", &chatID},
		extraField{"messages", &messages},
		extraField{"trigger", &trigger},
		extraField{"messageId", &unusedMessageID})
	switch {
	case err != nil:
		return err
	case len(messages) == 0 || messages[len(messages)-1].Role != "user":
		return exitcode.Usage.Errorf(`the last element of "messages" must have the role "user"`)
	case request.Steer:
		return exitcode.Usage.Errorf(`/api/chat does not support "steer"`).Hintf("post to /api/threads/{thread}/messages")
	}
	lastMessage := &messages[len(messages)-1]
	prompt, files, err := lastMessage.extractContent()
	if err != nil {
		return err
	}
	request.Prompt = prompt
	request.Thread = cmp.Or(request.Thread, chatID)
	if request.Key == "" && request.Thread != "" && lastMessage.ID != "" && trigger != "regenerate-message" {
		// With this idempotency key, a repeated request receives the same reply.
		request.Key = fmt.Sprintf("chat-%x", sha256.Sum256(record.Marshal([]any{request.Thread, lastMessage})))
	}
	message, err := s.enqueueMessage(r.Context(), request, files)
	if err != nil {
		return err
	}
	return s.streamReply(w, r, message)
}

// streamReply streams the events of the runs that process message, until message has a final state.
// The runs continue if the client disconnects.
func (s *Server) streamReply(w http.ResponseWriter, r *http.Request, message *store.Message) error {
	ctx := r.Context()
	reader, err := s.db.NewLogReader(ctx, store.LogQuery{Thread: message.Thread, After: message.Seq})
	if err != nil {
		return err
	}
	w.Header().Set("X-Vercel-Ai-Ui-Message-Stream", "v1")
	stream := newEventStream(w)
	uiStream := transcript.NewUIStream(stream)
	isReplyRun := map[string]bool{"": false} // caches isRunOfMessage, by run ID
	forwardEntry := func(entry *store.LogEntry) error {
		if _, cached := isReplyRun[entry.Run]; !cached {
			isReply, err := s.isRunOfMessage(ctx, entry.Run, message)
			if err != nil {
				return err
			}
			isReplyRun[entry.Run] = isReply
		}
		if isReplyRun[entry.Run] {
			_ = record.ForEachRecord(entry.JSON, 0, uiStream.Add) // a malformed event is skipped
		}
		return stream.err
	}
	poll := time.Tick(store.FallbackPollInterval)
	lastWaitReason := ""
	for {
		logChanged := s.db.SubscribeOnce(store.LogTopic)
		queueChanged := s.db.SubscribeOnce(store.QueueTopic)
		// The result is read before the log, so that the log is complete if result.Done is true.
		result, resultErr := s.db.GetMessageResult(ctx, message.Message)
		readErr := reader.Read(ctx, forwardEntry)
		flushErr := uiStream.Flush()
		if err := cmp.Or(resultErr, readErr, flushErr); err != nil {
			return err
		}
		if result.Done {
			if !result.Succeeded { // the message may have no run, or a run that does not report the failure
				uiStream.Failure = s.explainThreadState(ctx, message.Thread, record.StateDead)
			}
			uiStream.Succeeded = result.Succeeded
			closeErr := uiStream.Close()
			return cmp.Or(closeErr, stream.flushEvents())
		}
		if err := stream.flushEvents(); err != nil {
			return err
		}
		select {
		case <-logChanged:
		case <-queueChanged:
		case <-poll:
			waitReason := s.explainThreadState(ctx, message.Thread, record.StatePending, record.StateWaiting)
			if waitReason != "" && waitReason != lastWaitReason {
				uiStream.WriteWaitReason(waitReason)
			}
			lastWaitReason = waitReason
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// explainThreadState returns the Why of the named thread if its state is one of states, and otherwise "".
func (s *Server) explainThreadState(ctx context.Context, name string, states ...string) string {
	thread, err := s.db.GetThread(ctx, name)
	if err != nil || !slices.Contains(states, thread.State) {
		return ""
	}
	return thread.Why
}

// isRunOfMessage reports whether the run runID processed message. That is true of the message's
// last run, and of each run that precedes that one and follows both the message itself and the
// last run of every earlier message. Run and message IDs sort by creation time.
func (s *Server) isRunOfMessage(ctx context.Context, runID string, message *store.Message) (bool, error) {
	messages, err := s.db.ListMessages(ctx, store.Filter{Thread: message.Thread})
	if err != nil {
		return false, err
	}
	index := slices.IndexFunc(messages, func(other *store.Message) bool { return other.Message == message.Message })
	if index < 0 {
		return false, nil
	}
	lastRunID := messages[index].Run
	if runID == lastRunID {
		return true, nil
	}
	if runID > lastRunID || runID <= message.Message {
		return false, nil
	}
	belongsToEarlierMessage := slices.ContainsFunc(messages[:index], func(earlier *store.Message) bool {
		return earlier.Run != lastRunID && earlier.Run >= runID
	})
	return !belongsToEarlierMessage, nil
}
