// Command convoy-agent runs the built-in agent and manages its definitions.
package main

import command "convoy/lib/command/agent"

func main() { command.Main() }
