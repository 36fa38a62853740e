// Command convoy-run queues a message, runs a worker for its thread alone, and shows the output.
package main

import command "convoy/lib/command/run"

func main() { command.Main() }
