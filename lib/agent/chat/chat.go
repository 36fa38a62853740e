// Package chat calls a model through any server that implements OpenAI's Chat Completions API.
// A reply is accepted only if the server reports that it is finished.
package chat

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"

	"convoy/lib/record"
)

// The roles of a message.
const (
	System     = "system"
	User       = "user"
	Assistant  = "assistant"
	ToolResult = "tool"
)

// A Message is one message of a conversation. It is sent and stored in the same format.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Calls   []Call `json:"tool_calls,omitempty"`
	CallID  string `json:"tool_call_id,omitempty"` // set if Role is ToolResult
	// ReasoningDetails is signed reasoning, which gateways require to be sent back unmodified.
	ReasoningDetails []record.RawJSON `json:"reasoning_details,omitempty"`
}

// A Call is the model's request to run a tool.
type Call struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// A Function describes a tool to the model.
type Function struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  record.RawJSON `json:"parameters"`
}

// A Request asks the model for the next message of a conversation.
type Request struct {
	Model     string
	Messages  []Message
	Functions []Function
}

func (r Request) encodeBody() record.RawJSON {
	type tool struct {
		Type     string   `json:"type"`
		Function Function `json:"function"`
	}
	body := struct {
		Model         string    `json:"model"`
		Messages      []Message `json:"messages"`
		Tools         []tool    `json:"tools,omitempty"`
		StreamOptions struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
	}{Model: r.Model}
	body.StreamOptions.IncludeUsage = true
	for _, message := range r.Messages {
		// Some servers parse the arguments of earlier calls. One malformed call would make
		// them reject every later request of the thread, so its arguments are replaced.
		message.Calls = slices.Clone(message.Calls)
		for i, call := range message.Calls {
			if !isJSONObject(call.Function.Arguments) {
				message.Calls[i].Function.Arguments = "{}"
			}
		}
		body.Messages = append(body.Messages, message)
	}
	for _, function := range r.Functions {
		body.Tools = append(body.Tools, tool{Type: "function", Function: function})
	}
	return record.Marshal(body)
}

func isJSONObject(text string) bool {
	return strings.HasPrefix(text, "{") && decodeJSON(text, new(record.RawJSON))
}

// decodeJSON decodes text into target, and reports whether text is exactly one JSON value of
// that type. The text comes from a model or a server, so it uses the strict syntax checks of record.Decoder.
func decodeJSON(text string, target any) bool {
	decoder := record.NewDecoder(strings.NewReader(text))
	if decoder.Decode(target) != nil {
		return false
	}
	_, err := decoder.Token()
	return errors.Is(err, io.EOF)
}

// Complete sends request and returns the model's reply. While the reply streams, it calls onDelta
// with kind record.KindTextDelta or record.KindReasoningDelta. The error is ErrTooLong or a
// *record.Failure. The usage is nil if the server reported none, and can be set despite an error.
func (e Endpoint) Complete(ctx context.Context, request Request, onDelta func(kind, text string)) (Message, *record.Usage, error) {
	service := openai.NewChatCompletionService(
		option.WithBaseURL(e.URL),
		option.WithAPIKey(e.Key),
		option.WithMaxRetryDelay(maxRetryDelay),
	)
	var response *http.Response
	params := param.Override[openai.ChatCompletionNewParams](request.encodeBody())
	stream := service.NewStreaming(ctx, params, option.WithResponseInto(&response))
	defer stream.Close()

	var reply replyBuilder
	for reply.size <= maxReplyBytes && stream.Next() {
		reply.addChunk(stream.Current(), onDelta)
	}
	if err := stream.Err(); err != nil {
		return Message{}, reply.usage, e.classifyRequestError(err, response)
	}
	message, err := reply.buildMessage()
	return message, reply.usage, err
}
