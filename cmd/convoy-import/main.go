// Command convoy-import converts a backlog to input for convoy-send --jsonl.
package main

import command "convoy/lib/command/importcmd"

func main() { command.Main() }
