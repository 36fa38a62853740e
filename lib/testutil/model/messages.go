package model

import (
	"cmp"
	"net/http"
	"strconv"

	"convoy/lib/record"
)

// messagesCodec implements the Anthropic Messages protocol.
type messagesCodec struct {
	*responseWriter
	blocks       []rawJSON
	hasToolCalls bool
}

func (*messagesCodec) parseRequest(body []byte, c *conversation) error {
	var request struct {
		System   content
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content content
		}
	}
	err := record.Unmarshal(body, &request)
	c.addMessage(roleSystem, request.System, false)
	for _, m := range request.Messages {
		c.addMessage(m.Role, m.Content, false)
	}
	for _, tool := range request.Tools {
		c.tools[tool.Name] = ""
	}
	return err
}

func (*messagesCodec) formatError(status int, message string) string {
	errorTypes := map[int]string{
		400: "invalid_request_error",
		401: "authentication_error",
		429: "rate_limit_error",
		529: "overloaded_error",
	}
	return formatJSON(`{"type":"error","error":{"type":%s,"message":%s}}`, cmp.Or(errorTypes[status], "api_error"), message)
}

func (m *messagesCodec) reportQuota(header http.Header, percent int, resetTime int64) string {
	resetText := strconv.FormatInt(resetTime, 10)
	status := "allowed"
	if percent >= 100 {
		status = "rejected"
	}
	for name, value := range map[string]string{
		"status":               status,
		"reset":                resetText,
		"representative-claim": "five_hour",
		"5h-status":            status,
		"5h-reset":             resetText,
		"5h-utilization":       formatJSON("%s", float64(percent)/100),
	} {
		header.Set("anthropic-ratelimit-unified-"+name, value)
	}
	return m.formatError(http.StatusTooManyRequests, usageLimitMessage)
}

func (m *messagesCodec) formatMessage(blocks []rawJSON, stopReason rawJSON, outputTokens int) rawJSON {
	return rawJSON(formatJSON(`{"id":%s,"type":"message","role":"assistant","model":%s,"content":%s,"stop_reason":%s,"stop_sequence":null,`+
		`"usage":{"input_tokens":%s,"cache_creation_input_tokens":0,"cache_read_input_tokens":%s,"output_tokens":%s}}`,
		"msg"+m.id, m.model, blocks, stopReason, m.usage.input-m.usage.cached, m.usage.cached, outputTokens))
}

func (m *messagesCodec) beginReply() {
	m.writeEvent("message_start", `,"message":%s`, m.formatMessage([]rawJSON{}, "null", min(1, m.usage.output)))
}

func (m *messagesCodec) openBlock(thinking bool) {
	if thinking {
		m.writeBlockStart(`{"type":"thinking","thinking":"","signature":""}`)
	} else {
		m.writeBlockStart(`{"type":"text","text":""}`)
	}
}

func (m *messagesCodec) writeDelta(thinking bool, text string) {
	if thinking {
		m.writeBlockDelta("thinking_delta", "thinking", text)
	} else {
		m.writeBlockDelta("text_delta", "text", text)
	}
}

func (m *messagesCodec) closeBlock(thinking bool, text string) {
	const signature = "c2lnbmVk"
	if thinking {
		m.writeBlockDelta("signature_delta", "signature", signature)
		m.writeBlockStop(formatJSON(`{"type":"thinking","thinking":%s,"signature":%s}`, text, signature))
	} else {
		m.writeBlockStop(formatJSON(`{"type":"text","text":%s}`, text))
	}
}

func (m *messagesCodec) writeToolCall(c toolCall) {
	const block = `{"type":"tool_use","id":%s,"name":%s,"input":%s}`
	id := newID("toolu")
	m.writeBlockStart(formatJSON(block, id, c.name, rawJSON("{}")))
	for _, fragment := range splitInHalf(c.input) {
		m.writeBlockDelta("input_json_delta", "partial_json", fragment)
	}
	m.writeBlockStop(formatJSON(block, id, c.name, rawJSON(c.input)))
	m.hasToolCalls = true
}

func (m *messagesCodec) writeBlockStart(block string) {
	m.writeEvent("content_block_start", `,"index":%s,"content_block":%s`, len(m.blocks), rawJSON(block))
}

func (m *messagesCodec) writeBlockDelta(kind, field, text string) {
	m.writeEvent("content_block_delta", `,"index":%s,"delta":{"type":%s,%s:%s}`, len(m.blocks), kind, field, text)
}

func (m *messagesCodec) writeBlockStop(block string) {
	m.writeEvent("content_block_stop", `,"index":%s`, len(m.blocks))
	m.blocks = append(m.blocks, rawJSON(block))
}

func (m *messagesCodec) endReply() {
	stopReason := rawJSON(`"end_turn"`)
	if m.hasToolCalls {
		stopReason = `"tool_use"`
	}
	m.writeEvent("message_delta", `,"delta":{"stop_reason":%s,"stop_sequence":null},"usage":{"output_tokens":%s}`, stopReason, m.usage.output)
	m.writeEvent("message_stop", "")
	m.writeUnstreamed("%s", m.formatMessage(m.blocks, stopReason, m.usage.output))
}
