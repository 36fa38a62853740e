// Command agent is an ACP agent for benchmarks. It answers "say N" with N chunks of 32 bytes.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
)

type request struct {
	ID     json.RawMessage
	Method string
	Params struct{ Prompt []struct{ Text string } }
}

var results = map[string]string{
	"initialize":     `{"protocolVersion":1,"agentCapabilities":{"loadSession":true},"authMethods":[]}`,
	"session/new":    `{"sessionId":"bench"}`,
	"session/load":   `{}`,
	"session/prompt": `{"stopReason":"end_turn"}`,
}

const chunkFormat = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"bench","update":` +
	`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"%-8d is one of many chunks. "}}}}` + "\n"

func main() {
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	for in := json.NewDecoder(os.Stdin); out.Flush() == nil; {
		var c request
		if in.Decode(&c) != nil {
			return
		}
		count := 0
		for _, block := range c.Params.Prompt {
			_, _ = fmt.Sscanf(block.Text, "say %d", &count) // other blocks leave count unchanged
		}
		for i := range count {
			fmt.Fprintf(out, chunkFormat, i)
		}
		if result := results[c.Method]; result != "" {
			fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", c.ID, result)
		} else if c.ID != nil && c.Method != "" {
			fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`+"\n", c.ID)
		}
	}
}
