package store

// This file detects faults of the storage under an open database: a full disk, and a deleted or replaced file.

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"convoy/lib/exitcode"
)

const (
	// minFreeBytes is the free space below which a disk counts as full. Small transactions still
	// succeed there, because they reuse the WAL, but the output of a run may not fit.
	minFreeBytes = 256 << 10

	diskFullSQLState = "53100"
)

// ErrReplaced is returned once the path of a SQLite database no longer names the file that was opened.
var ErrReplaced = exitcode.IO.Errorf("its file was deleted or replaced while this command had it open").
	Hintf("start the command again to use the present file")

// IsDiskFull reports whether err says that the database's disk, or the user's quota on it, is full.
func IsDiskFull(err error) bool {
	text := err.Error()
	return getSQLState(err) == diskFullSQLState || strings.Contains(text, "disk is full") ||
		strings.Contains(text, syscall.ENOSPC.Error()) || strings.Contains(text, syscall.EDQUOT.Error())
}

// CheckFileIdentity returns ErrReplaced if the file of a SQLite database has been deleted or replaced.
func (db *DB) CheckFileIdentity() error {
	if s, ok := db.engine.(*sqlite); ok && s.isReplaced() {
		return db.wrapError(ErrReplaced)
	}
	return nil
}

func (s *sqlite) isReplaced() bool {
	info, err := os.Stat(s.path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(info, s.fileInfo)
}

// CheckFreeSpace returns an error if the disk of a SQLite database is full.
func (db *DB) CheckFreeSpace() error {
	s, ok := db.engine.(*sqlite)
	var stats syscall.Statfs_t
	if !ok || syscall.Statfs(s.path, &stats) != nil || stats.Blocks == 0 { // some file systems report no sizes
		return nil //nolint:nilerr // the free space is unknown
	}
	freeBlocks := stats.Bavail
	if os.Geteuid() == 0 {
		freeBlocks = stats.Bfree
	}
	if freeBlocks*uint64(stats.Bsize) >= minFreeBytes {
		return nil
	}
	return db.wrapError(errors.New("its disk is full, so no run starts until there is space"))
}
