// Command convoy-await suspends a script until a time, an approval or a hook.
package main

import command "convoy/lib/command/await"

func main() { command.Main() }
