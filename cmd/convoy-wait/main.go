// Command convoy-wait waits for threads to finish.
package main

import command "convoy/lib/command/wait"

func main() { command.Main() }
