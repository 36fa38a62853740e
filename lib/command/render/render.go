// Package render implements convoy-render, which formats events as a transcript, a document or the final answer.
package render

import (
	"context"
	"os"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/transcript"
)

type command struct {
	Format string `enum:"text,markdown,messages,ai-sdk" default:"text" help:"One of text, markdown, messages or ai-sdk."`
	Final  bool   `help:"Print only the agent's last answer, and exit 1 unless its work succeeded."`
}

func (c *command) Run(ctx context.Context) error {
	if cli.IsTerminal(os.Stdin) {
		return exitcode.Usage.Errorf("stdin is a terminal, and events are expected there").Hintf("try convoy-tail THREAD | convoy-render")
	}
	if c.Final && c.Format != "text" {
		return exitcode.Usage.Errorf("--final prints the answer unformatted, so it cannot be used with --format %s", c.Format)
	}
	renderer := c.newRenderer()
	cli.SetUpFilterSignals(ctx)
	return transcript.Render(os.Stdin, renderer, cli.PrintError)
}

func (c *command) newRenderer() transcript.Renderer {
	switch {
	case c.Final:
		return transcript.NewFinalAnswerRenderer(os.Stdout, cli.IsTerminal(os.Stdout), cli.PrintError)
	case c.Format == "markdown":
		return transcript.NewMarkdownRenderer(os.Stdout)
	case c.Format == "messages":
		return transcript.NewMessagesRenderer(os.Stdout)
	case c.Format == "ai-sdk":
		return transcript.NewUIStream(os.Stdout)
	}
	style := transcript.Style{Color: cli.UseColor(os.Stdout), Width: cli.GetTerminalWidth(os.Stdout)}
	return transcript.NewTextRenderer(os.Stdout, style)
}

// Main runs convoy-render and exits.
func Main() {
	cli.Main("convoy-render", "Format the events on stdin as a transcript, a document or only the final answer.", &command{})
}
