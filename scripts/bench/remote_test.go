//go:build bench

package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"convoy/lib/testutil"
)

// TestRow16 times the ways to run agents elsewhere. Both ends are on this machine.
func TestRow16(t *testing.T) {
	const messages = 2000
	measure := func(b *benchEnvironment, worker ...string) (jobs, stream time.Duration) {
		_, stop := b.startWorker(worker...)
		defer stop()
		jobs = b.timeScript(fmt.Sprintf(`seq %d | sed 's/.*/{"prompt":"echo hi"}/' | convoy-send --jsonl -r shell --wait`, messages))
		b.requireOutput(`convoy-ls --state succeeded | wc -l`, messages)
		return jobs, b.timeStream()
	}
	localJobs, localStream := measure(newBenchEnvironment(t), "convoy-work", "-f", "-j", "16")
	report := func(transport string, b *benchEnvironment, worker ...string) {
		jobs, stream := measure(b, worker...)
		b.reportRatio("2,000 `echo hi` at `-j 16`, "+transport, jobs, "local", localJobs, 0)
		b.reportRatio("100,000 chunks, "+transport, stream, "local", localStream, 0)
	}

	// ssh starts its own sshd on a pipe. The shell execs convoy-claim, so that it receives the stop signal.
	if b := newBenchEnvironment(t); b.checkInstalled("ssh") && b.checkInstalled("/usr/sbin/sshd") {
		if os.Getuid() == 0 {
			_ = os.MkdirAll("/run/sshd", 0o755) // sshd requires this directory when it runs as root
		}
		b.timeScript(`ssh-keygen -q -t ed25519 -N '' -f key && mkfifo orders`)
		b.writeFile("sshd_config", fmt.Sprintf("HostKey %[1]s/key\nAuthorizedKeysFile %[1]s/key.pub\nStrictModes no\nLogLevel QUIET\n", b.dir))
		report("through ssh", b, "sh", "-c", `ssh -q -F /dev/null -i key -o IdentitiesOnly=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
			-o ProxyCommand="/usr/sbin/sshd -i -f $HOME/sshd_config" box "HOME=$HOME CONVOY_CONFIG=$CONVOY_CONFIG $(command -v convoy-spawn)" <orders |
			convoy-normalize | convoy-append & exec convoy-claim -f -j 16 >orders`)
	}

	b := newBenchEnvironment(t)
	s := b.startServer()
	b.env = append(b.env, "CONVOY_API_KEY="+s.Token)
	report("through `convoy-connect`", b, "convoy-connect", s.URL, "-j", "16")

	b = newBenchEnvironment(t)
	b.env = append(b.env, "CONVOY_DB="+testutil.StartPostgres(t).NewDatabase(t))
	report("on PostgreSQL", b, "convoy-work", "-f", "-j", "16")
}
