package codex

import (
	"convoy/lib/record"
	"convoy/lib/runtime/rpc"
)

// A message is the union of all lines that app-server prints, so that each is decoded only once.
type message struct {
	rpc.Head
	Params notificationParams `json:"params"`
	Result struct {
		CodexHome string `json:"codexHome"`
		Thread    struct {
			ID string `json:"id"`
		} `json:"thread"`
		Turn    *turnState `json:"turn"`
		Account struct {
			Type string `json:"type"`
		} `json:"account"`
		UsesAccount bool `json:"requiresOpenaiAuth"`
	} `json:"result"`

	requestMethod string // for a response, the method of its request
	needsVerdict  bool   // for a request, whether it waits for a verdict
}

type notificationParams struct {
	ThreadID string     `json:"threadId"`
	TurnID   string     `json:"turnId"`
	ItemID   string     `json:"itemId"`
	Delta    string     `json:"delta"`
	Item     *item      `json:"item"`
	Turn     *turnState `json:"turn"`
	Hook     *hookRun   `json:"run"`

	TokenUsage *struct {
		Total  tokenCounts `json:"total"`
		Last   tokenCounts `json:"last"`
		Window int64       `json:"modelContextWindow"`
	} `json:"tokenUsage"`
	RateLimits *struct {
		Primary   *rateLimitWindow `json:"primary"`
		Secondary *rateLimitWindow `json:"secondary"`
	} `json:"rateLimits"`
	Plan []struct {
		Step   string `json:"step"`
		Status string `json:"status"`
	} `json:"plan"`

	Error        *Error         `json:"error"`
	WillRetry    bool           `json:"willRetry"`
	Message      string         `json:"message"`
	Summary      string         `json:"summary"`
	SummaryIndex int            `json:"summaryIndex"`
	ToModel      string         `json:"toModel"`
	RequestID    record.RawJSON `json:"requestId"`
}

type turnState struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Error  Error  `json:"error"`
}

type tokenCounts struct {
	Total  int64 `json:"totalTokens"`
	Input  int64 `json:"inputTokens"`
	Cached int64 `json:"cachedInputTokens"`
	Output int64 `json:"outputTokens"`
}

func (t tokenCounts) toUsage() record.Usage {
	return record.Usage{InputTokens: t.Input, CachedInputTokens: t.Cached, OutputTokens: t.Output}
}

type rateLimitWindow struct {
	UsedPercent float64 `json:"usedPercent"`
	ResetsAt    int64   `json:"resetsAt"` // in Unix seconds
}

type item struct {
	Type     string   `json:"type"`
	ID       string   `json:"id"`
	ClientID string   `json:"clientId"`
	Status   string   `json:"status"`
	Text     string   `json:"text"`
	Phase    string   `json:"phase"`
	Summary  []string `json:"summary"`

	Command  string       `json:"command"`
	Cwd      string       `json:"cwd"`
	Output   string       `json:"aggregatedOutput"`
	ExitCode *int         `json:"exitCode"`
	Changes  []fileChange `json:"changes"`

	Server    string         `json:"server"`
	Tool      string         `json:"tool"`
	Arguments record.RawJSON `json:"arguments"`
	Result    record.RawJSON `json:"result"`
	Error     Error          `json:"error"`
	Query     string         `json:"query"`
	Path      string         `json:"path"`

	Kind          string   `json:"kind"`
	Prompt        string   `json:"prompt"`
	AgentThreadID string   `json:"agentThreadId"`
	AgentPath     string   `json:"agentPath"`
	Receivers     []string `json:"receiverThreadIds"`
}

type fileChange struct {
	Path string `json:"path"`
	Diff string `json:"diff"` // for an added or deleted file, its content
	Kind struct {
		Type     string `json:"type"`
		MovePath string `json:"move_path"`
	} `json:"kind"`
}
