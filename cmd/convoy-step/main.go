// Command convoy-step runs a command once, and replays its output after that.
package main

import command "convoy/lib/command/step"

func main() { command.Main() }
