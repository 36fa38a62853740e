// Command convoy-mcp lets an agent delegate tasks through the Model Context Protocol.
package main

import command "convoy/lib/command/mcp"

func main() { command.Main() }
