package model

import (
	"fmt"
	"io"
	"net/http"
	"path"
	"sync"
	"time"

	"convoy/lib/record"
)

// The token counts that each reply reports.
const (
	InputTokens  = 1000
	CachedTokens = 400 // included in InputTokens
	OutputTokens = 50
)

// AuxiliaryReply is the answer to an agent's request for a title or a summary.
const AuxiliaryReply = "A scripted conversation"

// Server is the HTTP handler of the scripted model. Its zero value is ready to use.
type Server struct {
	Dir string    // where hold steps look for their files
	Log io.Writer // if set, receives the body of each request, one per line

	mu       sync.Mutex
	attempts map[stepKey]attemptHistory
}

// A stepKey identifies one step of one script.
type stepKey struct {
	protocol, script string
	stepIndex        int
}

type attemptHistory struct {
	count     int
	firstTime time.Time
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	name := path.Base(r.URL.Path)
	if name == "count_tokens" {
		fmt.Fprintf(w, `{"input_tokens":%d}`, InputTokens)
		return
	}
	if protocols[name] == nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	out := &responseWriter{
		conversation: &conversation{protocol: name, tools: map[string]string{}},
		out:          w,
		id:           newID(""),
	}
	reply := &reply{server: s, responseWriter: out, codec: protocols[name](out)}
	err := s.readRequest(r.Body, reply)
	if err == nil {
		err = reply.prepareActions(r.Context())
	}
	if err != nil {
		reply.sendError(http.StatusBadRequest, reply.codec.formatError(http.StatusBadRequest, err.Error()))
	}
	reply.sendResponse()
}

func (s *Server) readRequest(requestBody io.Reader, r *reply) error {
	body, err := io.ReadAll(requestBody)
	if err != nil {
		return err
	}
	if s.Log != nil {
		s.mu.Lock()
		fmt.Fprintf(s.Log, "%s\n", body)
		s.mu.Unlock()
	}
	var request struct {
		Model  string
		Stream bool
	}
	if err := record.Unmarshal(body, &request); err != nil {
		return err
	}
	r.model = request.Model
	r.stream = request.Stream
	return r.codec.parseRequest(body, r.conversation)
}

// recordAttempt counts one more attempt at a step, and returns the updated history.
func (s *Server) recordAttempt(key stepKey) attemptHistory {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.attempts == nil {
		s.attempts = map[stepKey]attemptHistory{}
	}
	history := s.attempts[key]
	history.count++
	if history.count == 1 {
		history.firstTime = time.Now()
	}
	s.attempts[key] = history
	return history
}
