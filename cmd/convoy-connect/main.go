// Command convoy-connect runs a worker for a server, without a local database.
package main

import command "convoy/lib/command/connect"

func main() { command.Main() }
