package cmd_test

import (
	"bufio"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	json "github.com/goccy/go-json"

	"convoy/lib/store"
)

// A serverFixture is a convoy-serve that can be killed and restarted, behind a loopback proxy that can break
// connections. Workers connect only to the proxy.
type serverFixture struct {
	*testEnvironment
	url string // of the proxy

	restartMutex sync.Mutex // held while the server is down
	server       *exec.Cmd
	address      atomic.Pointer[string]

	mu            sync.Mutex
	connections   map[net.Conn]*atomic.Bool // true if the connection's traffic is discarded
	byteLimitRand *rand.Rand                // if not nil, connections break after a random number of bytes
	brokenCount   int
}

// startServer starts convoy-serve with flags, and returns when it accepts requests.
func (env *testEnvironment) startServer(flags ...string) (cmd *exec.Cmd, url, token string) {
	cmd = env.newCommand(append([]string{"convoy-serve", "--listen", "0"}, flags...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	env.requireNoError(err)
	env.requireNoError(cmd.Start())
	env.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	var serving struct{ URL, Token string }
	line, _ := bufio.NewReader(out).ReadBytes('\n')
	if err := json.Unmarshal(line, &serving); err != nil {
		env.t.Errorf("expected a JSON record from convoy-serve, actual %q", line)
	}
	return cmd, serving.URL, serving.Token
}

func (env *testEnvironment) addAPIKey(name, role string) string {
	return queryRecords[store.APIKey](env, "convoy-serve", "key", "add", name, "--role", role)[0].Secret
}

func (env *testEnvironment) newServerFixture() *serverFixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	env.requireNoError(err)
	s := &serverFixture{testEnvironment: env, url: "http://" + listener.Addr().String(), connections: map[net.Conn]*atomic.Bool{}}
	env.variables = append(env.variables, "CONVOY_API_KEY="+env.addAPIKey("pool", "worker"))
	s.startBackend()
	env.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go s.relayConnection(client)
		}
	}()
	return s
}

func (s *serverFixture) startBackend() {
	var url string
	s.server, url, _ = s.startServer()
	s.address.Store(new(strings.TrimPrefix(url, "http://")))
}

// stopServer sends signal to the server, waits for it to exit, and returns a function that restarts it.
func (s *serverFixture) stopServer(signal syscall.Signal) (restart func()) {
	s.restartMutex.Lock()
	s.address.Store(nil) // another process may reuse the port
	_ = s.server.Process.Signal(signal)
	_ = s.server.Wait()
	return func() {
		defer s.restartMutex.Unlock()
		s.startBackend()
	}
}

func (s *serverFixture) relayConnection(client net.Conn) {
	defer client.Close()
	address := s.address.Load()
	if address == nil {
		return
	}
	server, err := net.Dial("tcp", *address)
	if err != nil {
		return
	}
	defer server.Close()
	discard := new(atomic.Bool)
	requestByteLimit := int64(1 << 62)
	responseByteLimit := int64(1 << 62)
	s.mu.Lock()
	s.connections[client] = discard
	if s.byteLimitRand != nil {
		requestByteLimit = s.byteLimitRand.Int64N(1 << (8 + s.byteLimitRand.IntN(18)))
		responseByteLimit = s.byteLimitRand.Int64N(1 << (8 + s.byteLimitRand.IntN(7)))
		if s.byteLimitRand.IntN(3) == 0 { // otherwise a response with a long run-end record never fits
			responseByteLimit <<= 10
		}
	}
	s.mu.Unlock()
	limitResults := make(chan bool, 2) // whether each direction ended at its byte limit
	copyBytes := func(to, from net.Conn, limit int64) {
		_, err := io.CopyN(discardingWriter{to, discard}, from, limit)
		limitResults <- err == nil
	}
	go copyBytes(server, client, requestByteLimit)
	go copyBytes(client, server, responseByteLimit)
	reachedLimit := <-limitResults
	if discard.Load() { // do not propagate the close to the other peer
		<-limitResults
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, client)
	if reachedLimit {
		s.brokenCount++
	}
}

// A discardingWriter drops all data while discard is true.
type discardingWriter struct {
	io.Writer
	discard *atomic.Bool
}

func (m discardingWriter) Write(data []byte) (int, error) {
	if m.discard.Load() {
		return len(data), nil
	}
	return m.Writer.Write(data)
}

// breakConnections closes the open connections or, if keepOpen is true, discards their traffic. It reports whether
// there were any.
func (s *serverFixture) breakConnections(keepOpen bool) (found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for client, discard := range s.connections {
		found = true
		if keepOpen {
			discard.Store(true)
		} else {
			_ = client.Close()
		}
	}
	return found
}
