// Command convoy-report summarizes threads, and says what needs a user.
package main

import command "convoy/lib/command/report"

func main() { command.Main() }
