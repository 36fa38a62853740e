// Command convoy-resume ends the pause of threads or a queue.
package main

import command "convoy/lib/command/resume"

func main() { command.Main() }
