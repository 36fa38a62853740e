// Package rpc implements JSON-RPC with one message per line, as Codex and ACP agents
// use it. Each side numbers its own requests, so an ID is unique only within one direction.
package rpc

import (
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// Error codes that the JSON-RPC specification defines.
const (
	InvalidRequest = -32600
	MethodNotFound = -32601
	InvalidParams  = -32602
)

// Head holds the fields that do not depend on a message's params or result.
type Head struct {
	ID     record.RawJSON `json:"id,omitempty"`
	Method string         `json:"method,omitempty"`
	Error  *Error         `json:"error,omitempty"`
}

// An Error is the error in a response.
type Error struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    record.RawJSON `json:"data,omitempty"`
}

// IsRequest reports whether the sender expects a response.
func (h *Head) IsRequest() bool { return h.Method != "" && len(h.ID) > 0 && string(h.ID) != "null" }

// IsResponse reports whether the message answers a request.
func (h *Head) IsResponse() bool { return h.Method == "" && len(h.ID) > 0 }

// Decode decodes line into message, and reports whether that succeeded. If it did not, Decode
// fills only head, which must point into message, because a request still needs a response.
func Decode[M any](line []byte, message *M, head *Head) (isComplete bool, err error) {
	if record.Unmarshal(line, message) == nil {
		return true, nil
	}
	*message = *new(M)
	return false, record.Unmarshal(line, head)
}

// A Client sends messages to an agent.
type Client struct {
	Connection adapter.Connection
	Version    string // the jsonrpc field; empty for Codex, which omits it
	lastID     int
}

type outgoingMessage struct {
	Version string         `json:"jsonrpc,omitempty"`
	ID      record.RawJSON `json:"id,omitempty"`
	Method  string         `json:"method,omitempty"`
	Params  any            `json:"params,omitempty"`
	Result  any            `json:"result,omitempty"`
	Error   *Error         `json:"error,omitempty"`
}

func (c *Client) sendMessage(message outgoingMessage) {
	message.Version = c.Version
	c.Connection.Send(record.Marshal(&message))
}

// Call sends a request.
func (c *Client) Call(method string, params any) {
	c.lastID++
	c.sendMessage(outgoingMessage{ID: record.Marshal(c.lastID), Method: method, Params: params})
}

// Notify sends a notification, which has no response.
func (c *Client) Notify(method string, params any) {
	c.sendMessage(outgoingMessage{Method: method, Params: params})
}

// Reply answers one of the agent's requests.
func (c *Client) Reply(id record.RawJSON, result any) {
	c.sendMessage(outgoingMessage{ID: id, Result: result})
}

// ReplyUnsupported answers a request that Convoy does not implement, so that the agent does not wait.
func (c *Client) ReplyUnsupported(id record.RawJSON) {
	if record.IsValidJSON(id) {
		c.sendMessage(outgoingMessage{ID: id, Error: &Error{Code: MethodNotFound, Message: "Method not found"}})
	}
}

// ClientInfo identifies a client to an agent.
type ClientInfo struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// ConvoyClientInfo identifies Convoy.
var ConvoyClientInfo = ClientInfo{Name: "convoy", Version: "1"}
