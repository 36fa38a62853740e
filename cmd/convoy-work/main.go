// Command convoy-work runs the whole pipeline.
package main

import command "convoy/lib/command/work"

func main() { command.Main() }
