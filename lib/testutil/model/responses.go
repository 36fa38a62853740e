package model

import (
	"net/http"
	"strconv"
	"strings"

	"convoy/lib/record"
)

// responsesCodec implements the OpenAI Responses protocol.
type responsesCodec struct {
	*responseWriter
	items  []rawJSON
	itemID string // the ID of the open item
}

// A toolGroup is a tool, or a namespace of them.
type toolGroup struct {
	Name  string
	Tools []struct{ Name string }
}

func (*responsesCodec) parseRequest(body []byte, c *conversation) error {
	var request struct {
		Instructions content
		Tools        []toolGroup
		Input        []struct {
			Type, Role      string
			Content, Output content
			Tools           []toolGroup // Requests to newer models list their tools here.
		}
	}
	err := record.Unmarshal(body, &request)
	c.addMessage(roleSystem, request.Instructions, false)
	for _, item := range request.Input {
		request.Tools = append(request.Tools, item.Tools...)
		switch {
		case strings.HasSuffix(item.Type, "_call_output"):
			c.addMessage(roleTool, item.Output, false)
		case strings.HasSuffix(item.Type, "_call"):
			c.addMessage(roleAssistant, nil, true)
		default:
			c.addMessage(convertOpenAIRole(item.Role), item.Content, false)
		}
	}
	for _, group := range request.Tools {
		c.tools[group.Name] = ""
		for _, tool := range group.Tools {
			c.tools[tool.Name] = group.Name
		}
	}
	return err
}

func (*responsesCodec) formatError(status int, message string) string {
	return formatOpenAIError(status, message)
}

func (*responsesCodec) reportQuota(header http.Header, percent int, resetTime int64) string {
	header.Set("x-codex-primary-used-percent", strconv.Itoa(percent))
	header.Set("x-codex-primary-window-minutes", "300")
	header.Set("x-codex-primary-reset-at", strconv.FormatInt(resetTime, 10))
	return formatJSON(`{"error":{"type":"usage_limit_reached","message":%s,"plan_type":"plus","resets_at":%s}}`, usageLimitMessage, resetTime)
}

func (r *responsesCodec) beginReply() {
	r.writeEvent("response.created", `,"response":{"id":%s}`, "resp"+r.id)
}

func (r *responsesCodec) openBlock(thinking bool) {
	const added = `,"output_index":%s,"item":`
	if thinking {
		r.itemID = newID("rs")
		r.writeEvent("response.output_item.added", added+`{"type":"reasoning","id":%s,"summary":[]}`,
			len(r.items), r.itemID)
		r.writeItemEvent("reasoning_summary_part.added", `"summary_index":0`)
	} else {
		r.itemID = newID("msg")
		r.writeEvent("response.output_item.added", added+`{"type":"message","id":%s,"role":"assistant","content":[]}`,
			len(r.items), r.itemID)
	}
}

func (r *responsesCodec) writeDelta(thinking bool, text string) {
	if thinking {
		r.writeItemEvent("reasoning_summary_text.delta", formatJSON(`"summary_index":0,"delta":%s`, text))
	} else {
		r.writeItemEvent("output_text.delta", formatJSON(`"content_index":0,"delta":%s`, text))
	}
}

func (r *responsesCodec) closeBlock(thinking bool, text string) {
	if thinking {
		r.writeItemEvent("reasoning_summary_text.done", formatJSON(`"summary_index":0,"text":%s`, text))
		r.finishItem(`{"type":"reasoning","id":%s,"summary":[{"type":"summary_text","text":%s}]}`, r.itemID, text)
	} else {
		r.finishItem(`{"type":"message","id":%s,"role":"assistant","content":[{"type":"output_text","text":%s}]}`, r.itemID, text)
	}
}

func (r *responsesCodec) writeToolCall(c toolCall) {
	isJSON := record.IsValidJSON([]byte(c.input))
	// Newer models have a single tool, exec, which calls the others from JavaScript.
	if !r.hasTool(c.name) && r.hasTool("exec") {
		if !isJSON {
			c.input = formatJSON("%s", c.input)
		}
		c = toolCall{"exec", "// @exec: {\"yield_time_ms\": 60000}\ntext(await tools." + c.name + "(" + c.input + "));"}
		isJSON = false
	}
	itemType, idPrefix, inputField := "custom_tool_call", "ctc", "input"
	if isJSON {
		itemType, idPrefix, inputField = "function_call", "fc", "arguments"
	}
	namespace := ""
	if name := r.tools[c.name]; name != "" {
		namespace = formatJSON(`,"namespace":%s`, name)
	}
	r.finishItem(`{"type":%s,"id":%s,"call_id":%s,"name":%s,%s:%s%s}`,
		itemType, newID(idPrefix), newID("call"), c.name, inputField, c.input, rawJSON(namespace))
}

func (r *responsesCodec) writeItemEvent(event, fields string) {
	r.writeEvent("response."+event, `,"item_id":%s,"output_index":%s,%s`, r.itemID, len(r.items), rawJSON(fields))
}

func (r *responsesCodec) finishItem(format string, args ...any) {
	item := rawJSON(formatJSON(format, args...))
	r.writeEvent("response.output_item.done", `,"output_index":%s,"item":%s`, len(r.items), item)
	r.items = append(r.items, item)
}

func (r *responsesCodec) endReply() {
	response := rawJSON(formatJSON(`{"id":%s,"status":"completed","output":%s,`+
		`"usage":{"input_tokens":%s,"input_tokens_details":{"cached_tokens":%s},`+
		`"output_tokens":%s,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%s}}`,
		"resp"+r.id, r.items, r.usage.input, r.usage.cached, r.usage.output, r.usage.input+r.usage.output))
	r.writeEvent("response.completed", `,"response":%s`, response)
	r.writeUnstreamed("%s", response)
}
