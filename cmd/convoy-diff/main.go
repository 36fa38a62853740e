// Command convoy-diff prints what threads have changed.
package main

import command "convoy/lib/command/diff"

func main() { command.Main() }
