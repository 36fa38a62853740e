// Command convoy-append stores records and finalizes runs.
package main

import command "convoy/lib/command/append"

func main() { command.Main() }
