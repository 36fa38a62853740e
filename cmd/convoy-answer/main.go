// Command convoy-answer answers an approval request, a question or a hook.
package main

import command "convoy/lib/command/answer"

func main() { command.Main() }
