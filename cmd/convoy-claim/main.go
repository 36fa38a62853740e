// Command convoy-claim leases threads and prints their orders.
package main

import command "convoy/lib/command/claim"

func main() { command.Main() }
