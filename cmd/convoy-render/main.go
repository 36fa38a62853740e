// Command convoy-render formats events as a transcript, a document or the final answer.
package main

import command "convoy/lib/command/render"

func main() { command.Main() }
