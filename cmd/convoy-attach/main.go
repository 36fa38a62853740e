// Command convoy-attach attaches to a run's terminal, or opens a thread in its agent's own interface.
package main

import command "convoy/lib/command/attach"

func main() { command.Main() }
