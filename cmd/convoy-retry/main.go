// Command convoy-retry queues failed or cancelled messages again.
package main

import command "convoy/lib/command/retry"

func main() { command.Main() }
