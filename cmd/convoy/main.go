// Command convoy runs "convoy VERB" as convoy-VERB from its own directory.
package main

import command "convoy/lib/command/convoy"

func main() { command.Main() }
