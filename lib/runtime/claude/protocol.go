package claude

// This file defines the JSON that Claude Code prints.

import (
	"strings"

	"convoy/lib/record"
)

// An outputLine is any line of Claude Code's stdout. Each type of line uses a few of the fields.
type outputLine struct {
	Type            string `json:"type"`
	Subtype         string `json:"subtype"`
	SessionID       string `json:"session_id"`
	ParentToolUseID string `json:"parent_tool_use_id"` // set in the lines of a sub-agent

	// Type stream_event.
	Event streamEvent `json:"event"`

	// Types assistant and user.
	Message        message        `json:"message"`
	Aborted        bool           `json:"aborted"`
	IsAPIError     bool           `json:"is_api_error_message"`
	Error          flexibleText   `json:"error"`
	ToolUseResult  record.RawJSON `json:"tool_use_result"`
	ToolResultMeta []struct {
		ID         string `json:"id"`
		RefusedBy  string `json:"refused_by"`
		Permission struct {
			Decision string `json:"decision"`
			Source   string `json:"source"`
		} `json:"permission_decision"`
	} `json:"tool_result_meta"`

	// Type system, and the other types that describe the state of the CLI.
	APIKeySource   string `json:"apiKeySource"`
	PermissionMode string `json:"permissionMode"`
	MCPServers     []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"mcp_servers"`
	Status      string       `json:"status"`
	State       string       `json:"state"`
	CommandUUID string       `json:"command_uuid"`
	ToolUseID   string       `json:"tool_use_id"`
	ToolName    string       `json:"tool_name"`
	Description string       `json:"description"`
	Summary     string       `json:"summary"`
	Content     flexibleText `json:"content"`
	Attempt     int          `json:"attempt"`
	MaxRetries  int          `json:"max_retries"`
	ErrorStatus int          `json:"error_status"`
	Tasks       []struct {
		Type string `json:"task_type"`
	} `json:"tasks"`
	ElapsedSeconds float64 `json:"elapsed_time_seconds"`
	Compaction     struct {
		TokensBefore int64 `json:"pre_tokens"`
		TokensAfter  int64 `json:"post_tokens"`
	} `json:"compact_metadata"`
	RateLimit rateLimitInfo `json:"rate_limit_info"`

	// The subtypes permission_denied and informational of type system.
	DecisionReason      string `json:"decision_reason_type"`
	PreventContinuation bool   `json:"prevent_continuation"`
	PromptOutcome       struct {
		Reason string `json:"reason"`
	} `json:"prompt_submit_outcome"`

	// Types control_request and control_cancel_request.
	RequestID string `json:"request_id"`
	Request   struct {
		Subtype string `json:"subtype"`
		toolCall
	} `json:"request"`

	// Type result.
	IsError        bool         `json:"is_error"`
	Result         flexibleText `json:"result"`
	Errors         []string     `json:"errors"`
	TerminalReason string       `json:"terminal_reason"`
	StartupFailure string       `json:"startup_failure_reason"`
	APIError       string       `json:"api_error"`
	APIStatus      int          `json:"api_error_status"`
	InputUUIDs     []string     `json:"user_message_uuids"`
	TurnCount      int          `json:"num_turns"`
	PromptEnding   struct {
		Kind string `json:"kind"`
	} `json:"prompt_ending"`
	Origin struct {
		Kind string `json:"kind"`
	} `json:"origin"`
	Denials []struct {
		ToolName  string         `json:"tool_name"`
		ToolUseID string         `json:"tool_use_id"`
		Input     record.RawJSON `json:"tool_input"`
	} `json:"permission_denials"`
	SessionUsage         usageByModel `json:"modelUsage"`
	UsageSinceLastResult usageByModel `json:"model_usage_since_last_result"`
}

// A toolCall is a tool call, in the format of a permission request.
type toolCall struct {
	ToolName  string         `json:"tool_name"`
	ToolUseID string         `json:"tool_use_id"`
	Input     record.RawJSON `json:"input"`
}

type streamEvent struct {
	Type    string        `json:"type"`
	Message modelResponse `json:"message"`
	Usage   tokenCounts   `json:"usage"`
	Delta   struct {
		Text     string `json:"text"`
		Thinking string `json:"thinking"`
	} `json:"delta"`
}

// A modelResponse is one response of the model. Several lines refer to each response.
type modelResponse struct {
	ID    string      `json:"id"`
	Model string      `json:"model"`
	Usage tokenCounts `json:"usage"`
}

// A message is a JSON object, except in system lines, where it is a string.
type message struct {
	modelResponse
	Content contentBlocks `json:"content"`
}

func (m *message) UnmarshalJSON(data []byte) error {
	if len(data) == 0 || data[0] != '{' {
		return m.Content.UnmarshalJSON(data)
	}
	type plainMessage message // It has no UnmarshalJSON method, so decoding does not recurse.
	return record.Unmarshal(data, (*plainMessage)(m))
}

// contentBlocks is a JSON array of blocks. A string is decoded as one block of text.
type contentBlocks []contentBlock

type contentBlock struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Thinking  string         `json:"thinking"`
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Input     record.RawJSON `json:"input"`
	ToolUseID string         `json:"tool_use_id"`
	IsError   bool           `json:"is_error"`
	Content   flexibleText   `json:"content"`
}

func (c *contentBlocks) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '[' {
		return record.Unmarshal(data, (*[]contentBlock)(c))
	}
	var text flexibleText
	err := text.UnmarshalJSON(data)
	*c = contentBlocks{{Type: "text", Text: string(text)}}
	return err
}

// flexibleText decodes any JSON value as text. A string gives its content. An array of
// blocks gives one line per block: its text, or "[TYPE]" if it is not a text block. Any
// other value gives its JSON.
type flexibleText string

func (t *flexibleText) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		return record.Unmarshal(data, (*string)(t))
	}
	var blocks []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	if record.Unmarshal(data, &blocks) != nil {
		*t = flexibleText(data)
		return nil
	}
	lines := make([]string, len(blocks))
	for i, block := range blocks {
		if block.Type == "text" {
			lines[i] = block.Text
		} else {
			lines[i] = "[" + block.Type + "]"
		}
	}
	*t = flexibleText(strings.Join(lines, "\n"))
	return nil
}

// tokenCounts follows the API's convention: Input excludes cache reads and cache writes.
type tokenCounts struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

// usageByModel is the usage in a result line, by model name.
type usageByModel map[string]struct {
	Input         int64   `json:"inputTokens"`
	CacheRead     int64   `json:"cacheReadInputTokens"`
	CacheWrite    int64   `json:"cacheCreationInputTokens"`
	Output        int64   `json:"outputTokens"`
	CostUSD       float64 `json:"costUSD"`
	ContextWindow int64   `json:"contextWindow"`
}

// A rateLimitWindow is the state of a usage limit over one period.
type rateLimitWindow struct {
	Status      string  `json:"status"`
	ResetsAt    float64 `json:"resetsAt"` // Unix seconds
	Utilization float64 `json:"utilization"`
}

// rateLimitInfo is the state of a subscription's usage limits.
type rateLimitInfo struct {
	rateLimitWindow
	Type    string                     `json:"rateLimitType"`
	Windows map[string]rateLimitWindow `json:"unifiedWindows"`
}
