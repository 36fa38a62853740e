package supervise

// This file finds and signals the processes of a tree. A PID alone never selects a process
// for a signal: its start time, the boot and the PID namespace must also match.

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	// maxStopRounds bounds how often killMembers lists a tree in which it keeps finding new processes.
	maxStopRounds = 20
	// maxStopWaitRounds bounds the wait for processes that cannot stop, such as a parent blocked in vfork.
	maxStopWaitRounds = maxStopRounds / 4
	// orphanKillTimeout is how long killAndWait waits for killed processes to exit.
	orphanKillTimeout = 2 * time.Second
)

// A processIdentity distinguishes a process from any later process with the same PID.
type processIdentity struct {
	pid       int
	startTime uint64 // in the operating system's unit
}

// A processInfo is an entry of the process table.
type processInfo struct {
	processIdentity
	parentPID int
	groupID   int
	sessionID int
	stopped   bool
	zombie    bool
}

func (id processIdentity) isAlive() bool {
	info, ok := lookupProcess(id.pid)
	return ok && info.processIdentity == id && !info.zombie
}

// sendSignals sends signals to the process, in order, if it is still alive.
func (id processIdentity) sendSignals(signals ...syscall.Signal) {
	// On Linux this opens a pidfd, so the PID cannot refer to another process after the check below.
	process, _ := os.FindProcess(id.pid)
	defer process.Release() //nolint:errcheck // it only closes a descriptor
	if id.pid <= 1 || !id.isAlive() {
		return
	}
	for _, signal := range signals {
		_ = process.Signal(signal) // the process may have just exited
	}
}

// A processTree identifies all the processes that a supervisor has started for one command.
type processTree struct {
	pidNamespace   string // the result of getPIDNamespace in the supervisor
	supervisor     processIdentity
	markerVariable string // a NAME=VALUE entry that only this tree has in its environment
}

// processTreeFormat is the format of the first line of a scope's lock file.
const processTreeFormat = "%q %d %d %q\n"

func newProcessTree(supervisor processIdentity, markerVariable string) processTree {
	return processTree{pidNamespace: getPIDNamespace(), supervisor: supervisor, markerVariable: markerVariable}
}

func (t processTree) String() string {
	return fmt.Sprintf(processTreeFormat, t.pidNamespace, t.supervisor.pid, t.supervisor.startTime, t.markerVariable)
}

// parseProcessTree parses the result of processTree.String. It returns the zero tree if line is malformed.
func parseProcessTree(line string) processTree {
	var t processTree
	_, err := fmt.Sscanf(line, processTreeFormat, &t.pidNamespace, &t.supervisor.pid, &t.supervisor.startTime, &t.markerVariable)
	if err != nil {
		return processTree{}
	}
	return t
}

func (t processTree) isZero() bool { return t == processTree{} }

// listMembers returns the live processes of the tree, parents first. It excludes the
// supervisor and the calling process.
func (t processTree) listMembers() []processInfo {
	if t.pidNamespace != getPIDNamespace() {
		return nil
	}
	ownPID := os.Getpid()
	if ownPID == t.supervisor.pid && t.supervisor.isAlive() {
		if descendants, supported := listDescendants(ownPID); supported {
			return descendants
		}
	}
	return slices.DeleteFunc(t.searchProcessTable(), func(p processInfo) bool {
		return p.zombie || p.pid == ownPID || p.processIdentity == t.supervisor
	})
}

// searchProcessTable returns the supervisor, the processes that have the marker variable, those
// in the supervisor's session, and the descendants of all these, in the order that they started.
func (t processTree) searchProcessTable() []processInfo {
	candidates := slices.DeleteFunc(listProcesses(), func(p processInfo) bool { return p.startTime < t.supervisor.startTime })
	isMember := map[int]bool{}
	childrenByPID := map[int][]processInfo{}
	// A session ID cannot be reused while the session has a process. So if one process of the
	// session is known to be a member, all of its processes are.
	ownsSession := false
	for _, p := range candidates {
		childrenByPID[p.parentPID] = append(childrenByPID[p.parentPID], p)
		if p.processIdentity == t.supervisor || hasMarkerVariable(p.pid, t.markerVariable) {
			isMember[p.pid] = true
			ownsSession = ownsSession || p.sessionID == t.supervisor.pid
		}
	}
	var members []processInfo
	for _, p := range candidates {
		if isMember[p.pid] || ownsSession && p.sessionID == t.supervisor.pid {
			isMember[p.pid] = true
			members = append(members, p)
		}
	}
	for i := 0; i < len(members); i++ { // members grows during the loop
		for _, child := range childrenByPID[members[i].pid] {
			if !isMember[child.pid] {
				isMember[child.pid] = true
				members = append(members, child)
			}
		}
	}
	slices.SortStableFunc(members, func(a, b processInfo) int { return cmp.Compare(a.startTime, b.startTime) })
	return members
}

func hasMarkerVariable(pid int, markerVariable string) bool {
	if markerVariable == "" {
		return false
	}
	environment := append([]byte{0}, readEnvironment(pid)...)
	return bytes.Contains(environment, []byte("\x00"+markerVariable+"\x00"))
}

// terminateMembers sends SIGTERM to every member, followed by SIGCONT for those that are stopped.
// The command's process group, groupID, is signalled as a whole, so that a process that
// is being forked cannot miss the signal.
func (t processTree) terminateMembers(groupID int, onTerminal bool) {
	signals := []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT}
	if onTerminal {
		signals = append(signals, syscall.SIGHUP) // an interactive shell ignores SIGTERM
	}
	members := t.listMembers()
	if slices.ContainsFunc(members, func(p processInfo) bool { return p.groupID == groupID }) {
		for _, signal := range signals {
			_ = syscall.Kill(-groupID, signal)
		}
	}
	for _, p := range members {
		if p.groupID != groupID {
			p.sendSignals(signals...)
		}
	}
}

// killMembers stops every member and then kills them, so that none can escape by forking or
// react to the death of another. It reports whether the tree had any members.
func (t processTree) killMembers() bool {
	seen := map[processIdentity]bool{}
	var members []processIdentity // parents first
	for round := range maxStopRounds {
		time.Sleep(time.Duration(round/2) * time.Millisecond / 2)
		stable := true
		for _, p := range t.listMembers() {
			if !p.stopped {
				p.sendSignals(syscall.SIGSTOP)
				if round < maxStopWaitRounds {
					stable = false
				}
			}
			if !seen[p.processIdentity] {
				seen[p.processIdentity] = true
				members = append(members, p.processIdentity)
				stable = false
			}
		}
		if stable {
			break
		}
	}
	// Children are killed first, because the kernel resumes the stopped jobs of a shell that dies.
	for _, id := range slices.Backward(members) {
		id.sendSignals(syscall.SIGKILL)
	}
	return len(members) > 0
}

// killAndWait kills the processes that a dead supervisor left, and reports whether all of
// them exited within orphanKillTimeout.
func (t processTree) killAndWait() bool {
	deadline := time.Now().Add(orphanKillTimeout)
	for t.killMembers() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(2 * time.Millisecond)
	}
	return true
}
