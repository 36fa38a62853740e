// Command convoy-dump writes the whole database as JSONL, or restores such a dump.
package main

import command "convoy/lib/command/dump"

func main() { command.Main() }
