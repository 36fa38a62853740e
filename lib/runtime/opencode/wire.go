package opencode

import (
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// An event is a line of the server's stream, or of `opencode run`.
type event struct {
	ID         string     `json:"id"`
	Type       string     `json:"type"`
	Properties properties `json:"properties"`
	Payload    *event     `json:"payload"` // /global/event wraps each event

	// `opencode run` sets these fields instead of Properties.
	SessionID string       `json:"sessionID"`
	Part      *part        `json:"part"`
	Error     *serverError `json:"error"`
}

type properties struct {
	SessionID string       `json:"sessionID"`
	Info      *objectInfo  `json:"info"`
	Part      *part        `json:"part"`
	PartID    string       `json:"partID"`
	Delta     string       `json:"delta"`
	Error     *serverError `json:"error"`
	Status    struct {
		Type    string  `json:"type"`
		Message string  `json:"message"`
		Attempt int     `json:"attempt"`
		Next    float64 `json:"next"` // the time of the next attempt, in Unix milliseconds
	} `json:"status"`
	Todos []struct {
		Content string `json:"content"`
		Status  string `json:"status"`
	} `json:"todos"`

	// These fields belong to permission requests, questions and their replies.
	ID         string             `json:"id"`
	Permission string             `json:"permission"`
	Patterns   []string           `json:"patterns"`
	Metadata   record.RawJSON     `json:"metadata"`
	Tool       callKey            `json:"tool"`
	Questions  []adapter.Question `json:"questions"`
	RequestID  string             `json:"requestID"`
	Reply      string             `json:"reply"`
	Answers    [][]string         `json:"answers"`
}

// An objectInfo describes a message or a session.
type objectInfo struct {
	ID       string         `json:"id"`
	Role     string         `json:"role"`
	ParentID string         `json:"parentID"`
	Finish   string         `json:"finish"`
	Summary  record.RawJSON `json:"summary"` // true on a compaction's reply, an object elsewhere
	Error    *serverError   `json:"error"`
	Time     struct {
		Created   float64 `json:"created"`
		Completed float64 `json:"completed"`
	} `json:"time"`
}

type part struct {
	ID        string        `json:"id"`
	MessageID string        `json:"messageID"`
	Type      string        `json:"type"`
	Text      string        `json:"text"`
	Synthetic bool          `json:"synthetic"`
	Metadata  steerMetadata `json:"metadata"`
	Time      *struct {
		End float64 `json:"end"`
	} `json:"time"` // absent from the echo of a prompt

	Tool   string `json:"tool"`
	CallID string `json:"callID"`
	State  struct {
		Status   string         `json:"status"`
		Input    record.RawJSON `json:"input"`
		Output   record.RawJSON `json:"output"`
		Error    string         `json:"error"`
		Metadata record.RawJSON `json:"metadata"`
	} `json:"state"`

	Reason string  `json:"reason"`
	Cost   float64 `json:"cost"`
	Tokens struct {
		Input     int64 `json:"input"`
		Output    int64 `json:"output"`
		Reasoning int64 `json:"reasoning"`
		Cache     struct {
			Read  int64 `json:"read"`
			Write int64 `json:"write"`
		} `json:"cache"`
	} `json:"tokens"`
}

// A steerMetadata is sent with the text of a steering message, and the server echoes it.
type steerMetadata struct {
	MessageID string `json:"convoySteer,omitempty"`
}

type serverError struct {
	Name string `json:"name"`
	Data struct {
		Message      string `json:"message"`
		StatusCode   int    `json:"statusCode"`
		IsRetryable  bool   `json:"isRetryable"`
		ResponseBody string `json:"responseBody"`
	} `json:"data"`
}

// A recordedRequest is an HTTP request to the server, as it is recorded on stdin.
type recordedRequest[Body any] struct {
	Method string `json:"method"`
	Path   string `json:"path"`
	Body   Body   `json:"body,omitempty"`
}

// A reply answers a permission request or a question.
type reply struct {
	Reply   string     `json:"reply,omitempty"`
	Message string     `json:"message,omitempty"`
	Answers [][]string `json:"answers,omitempty"`
}

// The replies that Convoy sends to a permission request.
const (
	replyOnce   = "once"
	replyReject = "reject"
)
