package agent

import (
	"convoy/lib/exitcode"
	"convoy/lib/runtime/adapter"
)

func getSandboxAccess(adapter.Job) adapter.SandboxAccess {
	return adapter.SandboxAccess{
		Refusal: exitcode.Usage.Errorf("the built-in agent records durable steps in the database, which --sandbox hides").
			Hintf("use another runtime, or omit --sandbox"),
	}
}
