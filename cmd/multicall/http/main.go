// Command http is the multi-call executable for the commands that link net/http or the Markdown parser.
package main

import (
	"convoy/lib/cli"
	"convoy/lib/command/agent"
	"convoy/lib/command/connect"
	"convoy/lib/command/importcmd"
	"convoy/lib/command/mcp"
	"convoy/lib/command/serve"
)

func main() {
	cli.Dispatch(map[string]func(){
		"convoy-agent":   agent.Main,
		"convoy-connect": connect.Main,
		"convoy-import":  importcmd.Main,
		"convoy-mcp":     mcp.Main,
		"convoy-serve":   serve.Main,
	})
}
