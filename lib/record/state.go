package record

// States of a thread. A message also uses StatePending and StateStreaming.
const (
	StatePending   = "pending"
	StateClaimed   = "claimed"
	StateStreaming = "streaming"
	StateWaiting   = "waiting"
	StateIdle      = "idle"
	StateDead      = "dead"
)

// ThreadStates lists every state of a thread.
var ThreadStates = []string{StatePending, StateClaimed, StateStreaming, StateWaiting, StateIdle, StateDead}

// Terminal states of a message.
const (
	StateCompleted = "completed"
	StateFailed    = "failed"
	StateCancelled = "cancelled"
)

// MessageStates lists every state of a message.
var MessageStates = []string{StatePending, StateStreaming, StateCompleted, StateFailed, StateCancelled}

// States of a run. A Heartbeat carries RunExiting while spawn waits for the run's process tree to exit.
const (
	RunStarting = "starting"
	RunRunning  = "running"
	RunExiting  = "exiting"
	RunExited   = "exited"
)

// RunStates lists every state of a run.
var RunStates = []string{RunStarting, RunRunning, RunExiting, RunExited}

// Reasons why a thread is in StateWaiting.
const (
	WaitBackoff       = "back-off"
	WaitQuota         = "quota"
	WaitRuntime       = "runtime"
	WaitDelay         = "delay"
	WaitDependency    = "dependency"
	WaitMerge         = "merge"
	WaitHook          = "hook"
	WaitPaused        = "paused"
	WaitApproval      = "approval" // a user must accept the changes to protected files
	WaitNativeSession = "native"   // the thread's session is open in convoy-attach --native
)
