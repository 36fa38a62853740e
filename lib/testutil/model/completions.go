package model

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"convoy/lib/record"
)

// completionsCodec implements the OpenAI Chat Completions protocol.
type completionsCodec struct {
	*responseWriter
	text  string
	calls []rawJSON
}

func (*completionsCodec) parseRequest(body []byte, c *conversation) error {
	var request struct {
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			Role      string
			Content   content
			ToolCalls []struct{ ID string } `json:"tool_calls"`
		}
	}
	err := record.Unmarshal(body, &request)
	for _, m := range request.Messages {
		c.addMessage(convertOpenAIRole(m.Role), m.Content, len(m.ToolCalls) > 0)
	}
	for _, tool := range request.Tools {
		c.tools[tool.Function.Name] = ""
	}
	return err
}

func convertOpenAIRole(role string) string {
	if role == roleUser || role == roleAssistant || role == roleTool {
		return role
	}
	return roleSystem
}

func formatOpenAIError(status int, message string) string {
	codes := map[int]string{400: "invalid_request_error", 401: "invalid_api_key", 429: "rate_limit_exceeded"}
	code := cmp.Or(codes[status], "server_error")
	return formatJSON(`{"error":{"type":%s,"code":%s,"message":%s}}`, code, code, message)
}

func (*completionsCodec) formatError(status int, message string) string {
	return formatOpenAIError(status, message)
}

// reportQuota can only report an exhausted quota, because this protocol has no usage headers.
func (*completionsCodec) reportQuota(header http.Header, percent int, resetTime int64) string {
	if percent >= 100 {
		header.Set("Retry-After", strconv.FormatInt(resetTime-time.Now().Unix(), 10))
	}
	return formatJSON(`{"error":{"type":"insufficient_quota","code":"insufficient_quota","message":%s}}`, usageLimitMessage)
}

func (c *completionsCodec) beginReply()    { c.writeChunk(`{"role":"assistant"}`, "null") }
func (c *completionsCodec) openBlock(bool) {}

func (c *completionsCodec) writeDelta(thinking bool, text string) {
	if thinking {
		c.writeChunk(formatJSON(`{"reasoning_content":%s}`, text), "null")
	} else {
		c.writeChunk(formatJSON(`{"content":%s}`, text), "null")
		c.text += text
	}
}

func (c *completionsCodec) closeBlock(bool, string) {}

func (c *completionsCodec) writeToolCall(tool toolCall) {
	const fields = `"id":%s,"type":"function","function":{"name":%s,"arguments":%s}`
	id := newID("call")
	index := len(c.calls)
	c.writeChunk(formatJSON(`{"tool_calls":[{"index":%s,`+fields+`}]}`, index, id, tool.name, ""), "null")
	for _, fragment := range splitInHalf(tool.input) {
		c.writeChunk(formatJSON(`{"tool_calls":[{"index":%s,"function":{"arguments":%s}}]}`, index, fragment), "null")
	}
	c.calls = append(c.calls, rawJSON(formatJSON("{"+fields+"}", id, tool.name, tool.input)))
}

func (c *completionsCodec) formatObject(kind, fields string) string {
	return formatJSON(`{"id":%s,"object":%s,"created":%s,"model":%s,%s}`,
		"chatcmpl"+c.id, kind, time.Now().Unix(), c.model, rawJSON(fields))
}

func (c *completionsCodec) writeData(fields string) {
	c.writeStreamed("data: %s\n\n", c.formatObject("chat.completion.chunk", fields))
}

func (c *completionsCodec) writeChunk(delta string, finishReason rawJSON) {
	c.writeData(formatJSON(`"choices":[{"index":0,"delta":%s,"finish_reason":%s}]`, rawJSON(delta), finishReason))
}

func (c *completionsCodec) endReply() {
	finishReason := rawJSON(`"stop"`)
	if len(c.calls) > 0 {
		finishReason = `"tool_calls"`
	}
	usage := formatJSON(`"usage":{"prompt_tokens":%s,"prompt_tokens_details":{"cached_tokens":%s},"completion_tokens":%s,"total_tokens":%s}`,
		c.usage.input, c.usage.cached, c.usage.output, c.usage.input+c.usage.output)
	c.writeChunk("{}", finishReason)
	c.writeData(`"choices":[],` + usage)
	c.writeStreamed("data: [DONE]\n\n")
	choices := formatJSON(`"choices":[{"index":0,"message":{"role":"assistant","content":%s,"tool_calls":%s},"finish_reason":%s}],`,
		c.text, c.calls, finishReason)
	c.writeUnstreamed("%s", rawJSON(c.formatObject("chat.completion", choices+usage)))
}
