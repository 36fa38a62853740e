package supervise

// This file reads the process table on Linux.

import (
	"bytes"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// hasSubreaper is true if a supervisor can become the parent of the orphans in its tree.
const hasSubreaper = true

const (
	ioctlGetTermios = unix.TCGETS
	ioctlSetTermios = unix.TCSETS
)

// The numbers of the fields of /proc/PID/stat, as in proc_pid_stat(5).
const (
	statFieldState       = 3
	statFieldParentPID   = 4
	statFieldGroupID     = 5
	statFieldSessionID   = 6
	statFieldThreadCount = 20
	statFieldStartTime   = 22
)

// getPIDNamespace identifies the current boot and PID namespace. A processIdentity is valid only within them.
var getPIDNamespace = sync.OnceValue(func() string {
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return string(bytes.TrimSpace(bootID)) + "/" + namespace
})

// lookupProcess returns the process table entry of pid, and reports whether it exists.
func lookupProcess(pid int) (processInfo, bool) {
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/stat", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return processInfo{}, false
	}
	defer syscall.Close(fd)
	var buffer [1024]byte
	n, _ := syscall.Read(fd, buffer[:])
	stat := buffer[:max(n, 0)]

	var info processInfo
	var mainThreadExited bool
	// Field 2 is the name in parentheses. It can contain any byte, so parsing starts after the last ")".
	fieldNumber := 2
	for field := range bytes.FieldsSeq(stat[bytes.LastIndexByte(stat, ')')+1:]) {
		fieldNumber++
		switch fieldNumber {
		case statFieldState:
			info.stopped = field[0] == 'T' || field[0] == 't'
			mainThreadExited = field[0] == 'Z' || field[0] == 'X'
		case statFieldParentPID:
			info.parentPID, _ = strconv.Atoi(string(field))
		case statFieldGroupID:
			info.groupID, _ = strconv.Atoi(string(field))
		case statFieldSessionID:
			info.sessionID, _ = strconv.Atoi(string(field))
		case statFieldThreadCount:
			// Other threads can outlive the main thread, so a zombie also has at most one thread.
			info.zombie = mainThreadExited && len(field) == 1 && field[0] <= '1'
		case statFieldStartTime:
			info.pid = pid
			info.startTime, err = strconv.ParseUint(string(field), 10, 64)
			return info, err == nil
		}
	}
	return info, false
}

// listProcesses returns the whole process table.
func listProcesses() []processInfo {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	var processes []processInfo
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		if info, ok := lookupProcess(pid); ok {
			processes = append(processes, info)
		}
	}
	return processes
}

// listDescendants returns the live descendants of the subreaper rootPID, parents first. When many
// trees terminate at once, this is much cheaper than a listProcesses for each of them.
// supported is false if the kernel was built without /proc/PID/task/TID/children.
func listDescendants(rootPID int) (descendants []processInfo, supported bool) {
	for queue := []int{rootPID}; len(queue) > 0; queue = queue[1:] {
		parentPID := queue[0]
		taskDir := "/proc/" + strconv.Itoa(parentPID) + "/task/"
		threads, _ := os.ReadDir(taskDir)
		for _, thread := range threads {
			children, err := os.ReadFile(taskDir + thread.Name() + "/children")
			supported = supported || err == nil
			for field := range bytes.FieldsSeq(children) {
				pid, _ := strconv.Atoi(string(field))
				// Since the list was read, the child may have been reparented to rootPID, or its PID reused.
				info, exists := lookupProcess(pid)
				if exists && !info.zombie && (info.parentPID == parentPID || info.parentPID == rootPID) {
					descendants = append(descendants, info)
					queue = append(queue, pid)
				}
			}
		}
	}
	return descendants, supported
}

// readEnvironment returns the NUL-terminated environment entries of pid, or nil if they are unreadable.
func readEnvironment(pid int) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return data
}

// getExecutablePath returns a path to the running executable, even if its file has been replaced.
func getExecutablePath() (string, error) { return "/proc/self/exe", nil }

// setUpSupervisorProcess sets the process name and makes the process a subreaper.
// It must run on the main thread, because ps shows that thread's name.
func setUpSupervisorProcess() error {
	_ = os.WriteFile("/proc/self/comm", []byte(supervisorName), 0)
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// setParentDeathSignal makes the kernel send signal to the new process when its parent dies.
func setParentDeathSignal(attributes *syscall.SysProcAttr, signal syscall.Signal) {
	attributes.Pdeathsig = signal
}
