// Command convoy-pause keeps threads or a queue from starting work.
package main

import command "convoy/lib/command/pause"

func main() { command.Main() }
