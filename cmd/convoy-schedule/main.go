// Command convoy-schedule adds and removes schedules.
package main

import command "convoy/lib/command/schedule"

func main() { command.Main() }
