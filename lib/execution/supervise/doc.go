// Package supervise runs a command so that no process that it starts outlives it.
//
// Each command runs under a supervisor process (convoy-keeper), which is the current
// executable started again in a new session. The process that requested the command is
// the supervisor's client. The supervisor terminates the command's whole process tree
// when the command exits, when the client requests it, when a deadline passes, or when
// the client dies. The package has no knowledge of agents.
package supervise
