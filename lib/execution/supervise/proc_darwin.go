package supervise

// This file reads the process table on macOS. proc_linux.go documents the functions that both files define.

import (
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// hasSubreaper is false on macOS, so an orphan can be identified only by its session or its marker variable.
const hasSubreaper = false

// Process states from sys/proc.h.
const (
	stateStopped = 4
	stateZombie  = 5
)

const (
	ioctlGetTermios = unix.TIOCGETA
	ioctlSetTermios = unix.TIOCSETA
)

var getPIDNamespace = sync.OnceValue(func() string {
	bootID, _ := unix.Sysctl("kern.bootsessionuuid")
	return bootID
})

func newProcessInfo(entry *unix.KinfoProc) processInfo {
	pid := int(entry.Proc.P_pid)
	sessionID, _ := unix.Getsid(pid)
	return processInfo{
		processIdentity: processIdentity{pid: pid, startTime: uint64(entry.Proc.P_starttime.Nano())},
		parentPID:       int(entry.Eproc.Ppid),
		groupID:         int(entry.Eproc.Pgid),
		sessionID:       sessionID,
		stopped:         entry.Proc.P_stat == stateStopped,
		zombie:          entry.Proc.P_stat == stateZombie,
	}
}

func lookupProcess(pid int) (processInfo, bool) {
	entry, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return processInfo{}, false
	}
	return newProcessInfo(entry), true
}

func listProcesses() []processInfo {
	var processes []processInfo
	entries, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range entries {
		processes = append(processes, newProcessInfo(&entries[i]))
	}
	return processes
}

func listDescendants(int) (descendants []processInfo, supported bool) { return nil, false }

// readEnvironment also returns the arguments, which does not affect a search for a marker variable.
func readEnvironment(pid int) []byte {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return data
}

func getExecutablePath() (string, error) { return os.Executable() }

func setUpSupervisorProcess() error { return nil }

// setParentDeathSignal does nothing, because macOS has no such signal.
func setParentDeathSignal(*syscall.SysProcAttr, syscall.Signal) {}
