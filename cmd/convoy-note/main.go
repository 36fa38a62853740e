// Command convoy-note lists, adds and removes the built-in agent's notes.
package main

import command "convoy/lib/command/note"

func main() { command.Main() }
