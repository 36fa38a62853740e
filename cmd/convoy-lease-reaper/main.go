// Command convoy-lease-reaper processes expired leases, approvals and timers once.
package main

import command "convoy/lib/command/leasereaper"

func main() { command.Main() }
