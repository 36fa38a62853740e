package custom

import (
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/shell"
)

// A textReader parses output as for a plain command, but determines the result as for an agent.
type textReader struct {
	adapter.Reader
	turn *adapter.Turn
}

func newTextReader(turn *adapter.Turn) adapter.Reader {
	return textReader{Reader: shell.Command.NewReader(turn), turn: turn}
}

func (r textReader) Close(exit adapter.Exit) {
	r.turn.EndBlocks(wasKilled(exit))
	setResult(r.turn, exit, "", "")
}
