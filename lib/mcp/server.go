// Package mcp serves the queue to an agent, as tools of the Model Context Protocol.
package mcp

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/queue/enqueue"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

const instructions = "Convoy runs coding agents from a durable queue. Delegate self-contained tasks with send_message, " +
	"wait for them with wait_for_threads, and read the results with get_thread and get_diff. " +
	"Only the user can change settings, answer a thread's requests or merge its branch."

// A Server holds what the tools share.
type Server struct {
	DB        *store.DB
	Settings  *enqueue.FixedSettings
	Delegator store.Delegator
}

// Serve handles the requests on transport until the client disconnects or ctx ends.
func (s *Server) Serve(ctx context.Context, transport sdk.Transport) error {
	server := sdk.NewServer(&sdk.Implementation{Name: "convoy", Version: cli.Version}, &sdk.ServerOptions{Instructions: instructions})
	readOnly := &sdk.ToolAnnotations{ReadOnlyHint: true}
	addTool(server, s.sendMessage, &sdk.Tool{
		Name:        "send_message",
		Description: "Queue a task for another agent, in a new thread or in one that you created. Returns as soon as the task is stored.",
	})
	addTool(server, s.listThreads, &sdk.Tool{
		Name:        "list_threads",
		Description: "List the newest threads, with their states and outcomes.",
		Annotations: readOnly,
	})
	addTool(server, s.getThread, &sdk.Tool{
		Name:        "get_thread",
		Description: "Get a thread's state, and the agent's answer to its last message.",
		Annotations: readOnly,
	})
	addTool(server, s.getDiff, &sdk.Tool{
		Name:        "get_diff",
		Description: "Get the unified diff of a thread's branch against its base.",
		Annotations: readOnly,
	})
	addTool(server, s.waitForThreads, &sdk.Tool{
		Name:        "wait_for_threads",
		Description: "Wait until each thread has finished or needs the user. If the result has timedOut, call it again to keep waiting.",
		Annotations: readOnly,
	})
	addTool(server, s.cancelThread, &sdk.Tool{
		Name:        "cancel_thread",
		Description: "Cancel the run and the queued messages of a thread that you created.",
	})
	return server.Run(ctx, transport)
}

// A result is the output of a tool: value as JSON, followed by text if that is not empty.
type result struct {
	value any
	text  string
}

// addTool registers handle as tool. The SDK derives the input schema from Input, and rejects other keys.
func addTool[Input any](server *sdk.Server, handle func(context.Context, Input) (result, error), tool *sdk.Tool) {
	sdk.AddTool(server, tool, func(ctx context.Context, _ *sdk.CallToolRequest, input Input) (*sdk.CallToolResult, any, error) {
		output, err := handle(ctx, input)
		if err != nil {
			return nil, nil, formatError(err)
		}
		content := []sdk.Content{&sdk.TextContent{Text: string(record.Marshal(output.value))}}
		if output.text != "" {
			content = append(content, &sdk.TextContent{Text: output.text})
		}
		return &sdk.CallToolResult{Content: content}, nil, nil
	})
}

// formatError returns an error of bounded length that includes the hint of err.
func formatError(err error) error {
	const maxErrorBytes = 1000
	message := textutil.FormatOneLine(err.Error(), maxErrorBytes)
	if commandErr, ok := errors.AsType[*exitcode.CommandError](err); ok && commandErr.Hint != "" {
		return fmt.Errorf("%s (hint: %s)", message, textutil.FormatOneLine(commandErr.Hint, maxErrorBytes))
	}
	return errors.New(message)
}
