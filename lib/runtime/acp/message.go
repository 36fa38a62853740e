package acp

import (
	"convoy/lib/record"
	"convoy/lib/runtime/rpc"
)

// A chunkMessage carries a text delta. It is by far the most frequent line, so it has its own small
// type that is fast to decode.
type chunkMessage struct {
	Method string `json:"method"`
	Params struct {
		Update struct {
			Kind      string `json:"sessionUpdate"`
			MessageID string `json:"messageId"`
			Content   struct {
				Text string `json:"text"`
			} `json:"content"`
		} `json:"update"`
	} `json:"params"`
}

// A message is any line other than a chunkMessage.
type message struct {
	rpc.Head
	Params struct {
		SessionID string             `json:"sessionId"`
		Update    *update            `json:"update"`
		ToolCall  *update            `json:"toolCall"`
		Options   []permissionOption `json:"options"`
		Plan      string             `json:"plan"` // of cursor/create_plan
	} `json:"params"`
	Result result `json:"result"`

	requestMethod  string    // for a response, the method of its request
	needsVerdict   bool      // for a request, whether it waits for a verdict
	unapprovedCall *toolCall // the tool call that this line completed successfully without approval, if any
}

type permissionOption struct {
	ID   string `json:"optionId"`
	Kind string `json:"kind"`
}

type update struct {
	Type string `json:"sessionUpdate"`

	ToolCallID string `json:"toolCallId"`
	Title      string `json:"title"`
	Kind       string `json:"kind"`
	Status     string `json:"status"`
	Locations  []struct {
		Path string `json:"path"`
	} `json:"locations"`
	Content   []toolContent  `json:"content"`
	RawInput  record.RawJSON `json:"rawInput"`
	RawOutput record.RawJSON `json:"rawOutput"`

	Used int64 `json:"used"`
	Size int64 `json:"size"`
	Cost struct {
		Amount   float64 `json:"amount"`
		Currency string  `json:"currency"`
	} `json:"cost"`

	Entries []struct {
		Content string `json:"content"`
		Status  string `json:"status"`
	} `json:"entries"`
}

type toolContent struct {
	Type    string `json:"type"`
	Content struct {
		Text string `json:"text"`
	} `json:"content"`
	Path    string `json:"path"`
	OldText string `json:"oldText"`
	NewText string `json:"newText"`
}

type result struct {
	Version      int           `json:"protocolVersion"`
	Capabilities *capabilities `json:"agentCapabilities"`

	SessionID     string         `json:"sessionId"`
	ConfigOptions []configOption `json:"configOptions"`
	Modes         *struct {      // older agents send this instead of a config option
		Current   string `json:"currentModeId"`
		Available []struct {
			ID string `json:"id"`
		} `json:"availableModes"`
	} `json:"modes"`

	StopReason string `json:"stopReason"`
	Usage      struct {
		Input       int64 `json:"inputTokens"`
		Output      int64 `json:"outputTokens"`
		Thought     int64 `json:"thoughtTokens"`
		CachedRead  int64 `json:"cachedReadTokens"`
		CachedWrite int64 `json:"cachedWriteTokens"`
	} `json:"usage"`
}

type capabilities struct {
	Load   bool `json:"loadSession"`
	Prompt struct {
		Image    bool `json:"image"`
		Embedded bool `json:"embeddedContext"`
	} `json:"promptCapabilities"`
	Session struct {
		Resume *struct{} `json:"resume"`
	} `json:"sessionCapabilities"`
}

type configOption struct {
	ID       string         `json:"id"`
	Category string         `json:"category"`
	Current  record.RawJSON `json:"currentValue"` // a string, unless the option is a boolean
	Options  []struct {
		Value string `json:"value"`
	} `json:"options"`
}
