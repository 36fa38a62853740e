// Command filter is the multi-call executable for the commands that link neither SQLite nor net/http.
package main

import (
	"convoy/lib/cli"
	"convoy/lib/command/convoy"
	"convoy/lib/command/normalize"
	"convoy/lib/command/render"
	"convoy/lib/command/spawn"
)

func main() {
	cli.Dispatch(map[string]func(){
		"convoy":           convoy.Main,
		"convoy-normalize": normalize.Main,
		"convoy-render":    render.Main,
		"convoy-spawn":     spawn.Main,
	})
}
