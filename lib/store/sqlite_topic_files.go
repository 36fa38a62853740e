package store

// Each notification topic has a small file next to the SQLite database. A writer notifies by
// writing to it, and listeners watch it. Writers also queue on an flock of the QueueTopic file,
// which is fairer and faster than SQLite's busy handler.

import (
	"cmp"
	"os"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"convoy/lib/exitcode"
)

// ErrBusy is returned by a write that did not get the write lock within 30 seconds.
var ErrBusy = exitcode.TempFail.Errorf("another process has kept it locked for %v", busyTimeout).Hintf("look for a stopped Convoy command")

var topicFileSuffixes = [topicCount]string{QueueTopic: "-queue", LogTopic: "-log"}

// openTopicFile returns the open file of topic. It creates the file with the database's permissions.
func (s *sqlite) openTopicFile(topic NotificationTopic) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.topicFiles[topic] != nil {
		return s.topicFiles[topic], nil
	}
	info, err := os.Stat(s.path)
	if err != nil {
		return nil, err
	}
	s.topicFiles[topic], err = os.OpenFile(s.path+topicFileSuffixes[topic], os.O_CREATE|os.O_WRONLY, info.Mode().Perm()|0o200)
	return s.topicFiles[topic], err
}

// acquireWriteLock waits up to busyTimeout for the other writers, in this process and in others.
// It refuses a replaced database, whose writes would be lost or would reach the WAL of the new file.
func (s *sqlite) acquireWriteLock() (unlock func(), err error) {
	if s.isReplaced() {
		return nil, ErrReplaced
	}
	file, err := s.openTopicFile(QueueTopic)
	if err != nil {
		return nil, err
	}
	timeout := time.NewTimer(busyTimeout)
	defer timeout.Stop()
	select {
	case s.writeSemaphore <- struct{}{}:
	case <-timeout.C:
		return nil, ErrBusy
	}
	unlock = func() {
		_ = flockFile(file, syscall.LOCK_UN)
		<-s.writeSemaphore
	}
	if flockFile(file, syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		return unlock, nil
	}
	acquired := make(chan struct{})
	go func() {
		_ = flockFile(file, syscall.LOCK_EX) // if this fails, SQLite's own lock still serializes the writers
		close(acquired)
	}()
	select {
	case <-acquired:
		return unlock, nil
	case <-timeout.C:
		go func() { // flock cannot be interrupted, so release the lock once it is acquired
			<-acquired
			unlock()
		}()
		return nil, ErrBusy
	}
}

// flockFile calls flock(2). It is safe while another goroutine closes file.
func flockFile(file *os.File, operation int) (err error) {
	rawFile, _ := file.SyscallConn() // this fails only for a nil file
	closedErr := rawFile.Control(func(fd uintptr) { err = syscall.Flock(int(fd), operation) })
	return cmp.Or(closedErr, err)
}

// notifyTopic ignores errors, because every listener also polls.
func (s *sqlite) notifyTopic(topic NotificationTopic) {
	if file, err := s.openTopicFile(topic); err == nil {
		_, _ = file.WriteAt([]byte("\n"), 0)
	}
}

// listenToTopic ignores errors, because every listener also polls.
func (s *sqlite) listenToTopic(topic NotificationTopic, onNotification func()) {
	file, err := s.openTopicFile(topic)
	if err != nil {
		return
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	_ = watcher.Add(file.Name())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, watcher)
	go func() {
		for isOpen := true; isOpen; {
			select {
			case _, isOpen = <-watcher.Events:
			case _, isOpen = <-watcher.Errors:
			}
			onNotification()
		}
	}()
}
