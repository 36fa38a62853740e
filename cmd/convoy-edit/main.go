// Command convoy-edit changes the queued prompt and the settings of a thread.
package main

import command "convoy/lib/command/edit"

func main() { command.Main() }
