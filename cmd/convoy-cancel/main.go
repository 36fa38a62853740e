// Command convoy-cancel cancels the runs and queued messages of threads.
package main

import command "convoy/lib/command/cancel"

func main() { command.Main() }
