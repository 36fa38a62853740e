// Command convoy-spawn runs agents and commands under a supervisor,
// and prints their output as records.
package main

import command "convoy/lib/command/spawn"

func main() { command.Main() }
