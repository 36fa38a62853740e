package tail

// This file selects the threads whose events are printed.

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/store"
)

// stdinTimeout limits the wait for the first record if no argument is "-". Stdin may
// be a pipe that never delivers anything, as under ssh or a service manager.
const stdinTimeout = 2 * time.Second

// selectThreads restricts query to the threads that the arguments or the records on stdin name.
// As in database.ResolveTargets, an error that is a bare exit status means that invalid ones were skipped.
func (c *command) selectThreads(ctx context.Context, db *store.DB, query *store.LogQuery) error {
	args := slices.DeleteFunc(slices.Clone(c.Threads), func(arg string) bool { return arg == "-" })
	var targets []database.Target
	var stdinErr, argsErr error
	if len(args) < len(c.Threads) || len(args) == 0 && waitForStdin() {
		targets, stdinErr = database.ResolveTargets(ctx, db, nil)
	}
	if len(c.Threads) == 0 && len(targets) == 0 && stdinErr == nil {
		return nil
	}
	var globs []string
	if c.Follow { // a glob also matches the threads that are created later
		globs = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !store.IsGlob(arg) })
		args = slices.DeleteFunc(args, store.IsGlob)
	}
	if len(args) > 0 {
		var argTargets []database.Target
		argTargets, argsErr = database.ResolveTargets(ctx, db, args)
		targets = append(targets, argTargets...)
	}
	if len(targets) == 1 && len(globs) == 0 {
		query.Thread = targets[0].Thread
		return cmp.Or(stdinErr, argsErr)
	}
	names := map[string]bool{}
	lookupErr := database.ApplyToEach(targets, func(target database.Target) error {
		thread, err := db.GetThread(ctx, target.Thread) // the target may be an ID
		if err == nil {
			names[thread.Thread] = true
			query.Thread = thread.Thread
		}
		return err
	})
	if len(names) != 1 || len(globs) > 0 {
		pattern := compileGlobs(globs)
		query.Thread = ""
		query.IncludesThread = func(name string) bool { return names[name] || pattern.MatchString(name) }
	}
	return cmp.Or(stdinErr, argsErr, lookupErr)
}

// compileGlobs returns an expression that matches a name if one of globs does.
func compileGlobs(globs []string) *regexp.Regexp {
	wildcardReplacer := strings.NewReplacer(`\\`, `\\`, `\*`, `.*`, `\?`, `.`)
	alternatives := make([]string, len(globs))
	for index, glob := range globs {
		alternatives[index] = wildcardReplacer.Replace(regexp.QuoteMeta(strings.ToValidUTF8(glob, "\uFFFD")))
	}
	return regexp.MustCompile(`^(?:` + strings.Join(alternatives, "|") + `)$`)
}

// waitForStdin reports whether stdin is a file or a pipe that becomes readable within stdinTimeout.
func waitForStdin() bool {
	info, err := os.Stdin.Stat()
	if err != nil || info.Mode().Type()&^(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return false
	}
	fds := []unix.PollFd{{Fd: int32(os.Stdin.Fd()), Events: unix.POLLIN}}
	for deadline := time.Now().Add(stdinTimeout); time.Now().Before(deadline); {
		readyCount, err := unix.Poll(fds, int(time.Until(deadline).Abs().Milliseconds())+1)
		if readyCount > 0 || err != nil && !errors.Is(err, unix.EINTR) {
			return true
		}
	}
	cli.PrintDiagnostic("no record arrived on stdin within %v, so all threads are printed; pass - to wait for records, or </dev/null not to wait", stdinTimeout)
	return false
}
