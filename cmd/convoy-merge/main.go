// Command convoy-merge checks and merges the branches of threads that have succeeded.
package main

import command "convoy/lib/command/merge"

func main() { command.Main() }
