// Command convoy-tail prints the event log.
package main

import command "convoy/lib/command/tail"

func main() { command.Main() }
