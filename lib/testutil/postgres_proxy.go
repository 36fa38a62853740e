package testutil

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A Proxy forwards connections to a test's PostgreSQL server, and can inject network faults.
type Proxy struct {
	URL string // the database's URL through the proxy; it has a query, so append parameters with &

	// CommitRepliesToDrop is how many more replies to COMMIT the proxy drops, closing the connection each time.
	CommitRepliesToDrop atomic.Int64
	// DroppedCommitReplies counts the replies that have been dropped.
	DroppedCommitReplies atomic.Int64

	trafficLock sync.RWMutex // write-locked while traffic is blocked
	mu          sync.Mutex
	clients     map[net.Conn]bool
}

// NewProxy starts a proxy on a loopback port. url must come from PostgresServer.NewDatabase.
func NewProxy(t testing.TB, url string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	url, socketDirectory, _ := strings.Cut(url, "?host=")
	p := &Proxy{
		URL:     strings.Replace(url, "@/", "@"+listener.Addr().String()+"/", 1) + "?sslmode=disable",
		clients: map[net.Conn]bool{},
	}
	t.Cleanup(func() {
		_ = listener.Close()
		p.CloseConnections()
	})
	go p.acceptConnections(listener, socketDirectory+"/.s.PGSQL.5432")
	return p
}

// acceptConnections connects each client to the server at socketPath, until listener is closed.
func (p *Proxy) acceptConnections(listener net.Listener, socketPath string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("unix", socketPath)
		if err != nil {
			_ = client.Close()
			continue
		}
		p.mu.Lock()
		p.clients[client] = true
		p.mu.Unlock()
		go p.forwardTraffic(client, server, false)
		go p.forwardTraffic(server, client, true)
	}
}

// forwardTraffic copies data from source to destination until either fails, and then closes both.
func (p *Proxy) forwardTraffic(source, destination net.Conn, isFromServer bool) {
	data := make([]byte, 64<<10)
	for {
		n, err := source.Read(data)
		p.trafficLock.RLock()
		p.trafficLock.RUnlock() //nolint:staticcheck // The lock is acquired only to wait until traffic is unblocked.
		if err != nil {
			break
		}
		if isFromServer && p.shouldDropReply(data[:n]) {
			p.DroppedCommitReplies.Add(1)
			break
		}
		if _, err := destination.Write(data[:n]); err != nil {
			break
		}
	}
	_ = source.Close()
	_ = destination.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.clients, source)
}

// shouldDropReply reports whether data contains a reply to COMMIT that must be dropped.
// If so, it decrements CommitRepliesToDrop.
func (p *Proxy) shouldDropReply(data []byte) bool {
	const commitComplete = "C\x00\x00\x00\x0bCOMMIT\x00" // a CommandComplete message
	remaining := p.CommitRepliesToDrop.Load()
	if remaining <= 0 || !bytes.Contains(data, []byte(commitComplete)) {
		return false
	}
	return p.CommitRepliesToDrop.CompareAndSwap(remaining, remaining-1)
}

// CloseConnections closes every connection, and returns how many there were.
func (p *Proxy) CloseConnections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.clients {
		_ = conn.Close()
	}
	return len(p.clients)
}

// BlockTraffic stops forwarding data and disconnects until unblock is called. The delayed data is then delivered.
func (p *Proxy) BlockTraffic() (unblock func()) {
	p.trafficLock.Lock()
	return sync.OnceFunc(p.trafficLock.Unlock)
}
