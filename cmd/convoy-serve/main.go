// Command convoy-serve serves the dashboard and the HTTP API.
package main

import command "convoy/lib/command/serve"

func main() { command.Main() }
