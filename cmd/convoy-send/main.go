// Command convoy-send queues messages.
package main

import command "convoy/lib/command/send"

func main() { command.Main() }
