// Command convoy-ls lists threads and the other contents of the database.
package main

import command "convoy/lib/command/ls"

func main() { command.Main() }
