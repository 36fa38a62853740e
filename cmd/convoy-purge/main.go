// Command convoy-purge cancels the remaining work of dead threads, or deletes threads.
package main

import command "convoy/lib/command/purge"

func main() { command.Main() }
