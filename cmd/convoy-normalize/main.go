// Command convoy-normalize converts the output of any agent to a common event format.
package main

import command "convoy/lib/command/normalize"

func main() { command.Main() }
