package work

// This file implements --detach. The command starts itself again in a new session, and waits
// until that worker writes its name to a pipe.

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline"
	"convoy/lib/record"
)

// readinessFD is the descriptor of the pipe in the detached worker: the first of exec.Cmd.ExtraFiles.
const readinessFD = 3

// A detachedWorker is the record that --detach prints.
type detachedWorker struct {
	record.Head
	Worker string `json:"worker"`
	PID    int    `json:"pid"`
	Log    string `json:"log"`
}

// detachWorker starts a detached worker, and prints its PID and log file. If the
// worker cannot start, its diagnostics and exit status become those of this process.
func (c *command) detachWorker() error {
	logFile, err := createLogFile()
	if err != nil {
		return exitcode.IO.Errorf("--detach: %w", err).Hintf("set XDG_STATE_HOME to a writable directory")
	}
	defer logFile.Close()
	worker, err := startDetachedWorker(logFile)
	if err != nil {
		diagnostics, _ := os.ReadFile(logFile.Name()) // err is the more useful error
		_, _ = os.Stderr.Write(diagnostics)
		_ = os.Remove(logFile.Name())
		return err
	}
	if c.IsHumanReadable() {
		_, err = fmt.Printf("worker %s has pid %d, and logs to %s\n", worker.Worker, worker.PID, worker.Log)
		return err
	}
	writer := record.NewWriter(os.Stdout)
	writer.Write(worker)
	return writer.Flush()
}

// createLogFile creates a new log file, opened for appending so that it can be truncated while it is in use.
func createLogFile() (*os.File, error) {
	name := fmt.Sprintf("work-%s-%d.log", time.Now().Format("20060102-150405"), os.Getpid())
	path, err := filepath.Abs(filepath.Join(config.StateDir(), "logs", name))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// startDetachedWorker returns when the new worker has registered and started its pipeline, or has exited.
func startDetachedWorker(logFile *os.File) (*detachedWorker, error) {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer readEnd.Close()
	cmd := pipeline.NewStageCommand("convoy-work", append([]string{"--is-detached"}, os.Args[1:]...)...)
	cmd.Stdout = logFile
	cmd.Stderr = logFile
	cmd.ExtraFiles = []*os.File{writeEnd}
	err = cmd.Start()
	_ = writeEnd.Close()
	if err != nil {
		return nil, err
	}
	name, err := io.ReadAll(readEnd)
	if err != nil {
		return nil, err
	}
	if len(name) > 0 {
		return &detachedWorker{Head: record.Head{Kind: "detached-worker"}, Worker: string(name), PID: cmd.Process.Pid, Log: logFile.Name()}, nil
	}
	if err := pipeline.WaitForStage(cmd); err != nil {
		return nil, err
	}
	return nil, errors.New("--detach: the worker exited before it started its pipeline")
}

// newReadinessReporter returns the function with which the detached worker called name reports
// that it is working. It must be called before any child process starts.
func newReadinessReporter(name string) func() {
	syscall.CloseOnExec(readinessFD)
	return func() {
		_, _ = syscall.Write(readinessFD, []byte(name)) // the worker continues even if its parent was killed
		_ = syscall.Close(readinessFD)
	}
}
