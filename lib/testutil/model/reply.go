package model

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const usageLimitMessage = "The usage limit has been reached"

// A reply is the response to one request. All of its steps are validated before anything is
// sent, because the HTTP status cannot be changed afterwards.
type reply struct {
	*responseWriter
	server    *Server
	codec     protocolCodec
	script    string
	actions   []func()
	errorSent bool

	// These fields describe the open block of text or reasoning.
	blockText string
	thinking  bool
}

// prepareActions validates the steps of this reply and queues their actions for sendResponse.
func (r *reply) prepareActions(ctx context.Context) error {
	if r.isAuxiliaryRequest() {
		r.queueAction(func() { r.streamText(false, AuxiliaryReply) })
		return nil
	}
	script, steps, err := r.getNextSteps()
	if err != nil {
		return err
	}
	r.script = script
	r.usage = usage{input: InputTokens, cached: CachedTokens, output: OutputTokens}
	if !slices.ContainsFunc(steps, func(s step) bool { return s.isCall() || s.verb == "say" || s.verb == "find" }) {
		steps = append(steps, step{verb: "say", text: "Done."})
	}
	for _, s := range steps {
		if err := r.prepareStep(ctx, s); err != nil {
			return s.newError("%w", err)
		}
		if r.errorSent {
			break
		}
	}
	return nil
}

func (r *reply) queueAction(action func()) { r.actions = append(r.actions, action) }

// prepareStep queues the action of step s. An error or limit step may send its error response immediately.
func (r *reply) prepareStep(ctx context.Context, s step) error {
	switch s.verb {
	case "say", "think":
		r.queueAction(func() { r.streamText(s.verb == "think", r.expandPlaceholders(s.text)) })
	case "find":
		pattern, err := regexp.Compile(s.text)
		if err != nil {
			return err
		}
		text := "Not found."
		if match := r.findNewestMatch(pattern); match != nil {
			text = "Found " + match[0] + "."
		}
		r.queueAction(func() { r.streamText(false, text) })
	case "hold":
		if s.text == "" {
			return errors.New("a file name is required")
		}
		r.queueAction(func() { r.waitForFile(ctx, s.text) })
	case "error":
		code, countText, _ := strings.Cut(s.text, " ")
		status, _ := strconv.Atoi(code)
		if status < 400 || status > 599 {
			return fmt.Errorf("invalid status %q: must be from 400 to 599", code)
		}
		fails, err := r.shouldFail(s, countText)
		if fails {
			r.out.Header().Set("Retry-After", "1")
			r.sendError(status, r.codec.formatError(status, strings.TrimSpace("Scripted error: "+http.StatusText(status))))
		}
		return err
	case "drop":
		fails, err := r.shouldFail(s, s.text)
		if fails {
			r.queueAction(abortConnection)
		}
		return err
	case "limit":
		delay, err := time.ParseDuration(s.text)
		if err != nil {
			return err
		}
		// Reset times are reported in whole seconds, rounded up.
		resetTime := r.recordAttempt(s).firstTime.Add(delay).Unix() + 1
		if time.Now().Unix() < resetTime {
			r.sendError(http.StatusTooManyRequests, r.codec.reportQuota(r.out.Header(), 100, resetTime))
		}
	case "used":
		percent, err := strconv.Atoi(s.text)
		r.codec.reportQuota(r.out.Header(), percent, time.Now().Add(time.Hour).Unix())
		return err
	case "tokens":
		tokens, err := strconv.Atoi(s.text)
		r.usage.input = tokens
		r.usage.cached = min(tokens, CachedTokens)
		return err
	default:
		call, err := r.buildToolCall(s)
		r.queueAction(func() {
			r.closeBlock()
			r.codec.writeToolCall(call)
		})
		return err
	}
	return nil
}

func (r *reply) recordAttempt(s step) attemptHistory {
	return r.server.recordAttempt(stepKey{protocol: r.protocol, script: r.script, stepIndex: s.index})
}

// shouldFail records an attempt at step s, and reports whether it is among the first countText
// attempts. If countText is empty, every attempt fails.
func (r *reply) shouldFail(s step, countText string) (bool, error) {
	failureCount := math.MaxInt
	if countText != "" {
		var err error
		failureCount, err = strconv.Atoi(countText)
		if err != nil {
			return false, err
		}
	}
	return r.recordAttempt(s).count <= failureCount, nil
}

func (r *reply) sendError(status int, body string) {
	r.errorSent = true
	r.out.WriteHeader(status)
	fmt.Fprint(r.out, body)
}

func (r *reply) sendResponse() {
	if r.errorSent {
		return
	}
	if r.stream {
		r.out.Header().Set("Content-Type", "text/event-stream")
	}
	r.codec.beginReply()
	for _, action := range r.actions {
		action()
	}
	r.closeBlock()
	r.codec.endReply()
}

// streamText sends text one word at a time. It leaves the block open, so that a following hold or
// drop step interrupts the reply in the middle of the text.
func (r *reply) streamText(thinking bool, text string) {
	if text == "" {
		return
	}
	if thinking != r.thinking {
		r.closeBlock()
	}
	if r.blockText == "" {
		r.codec.openBlock(thinking)
	} else {
		text = " " + text
	}
	r.blockText += text
	r.thinking = thinking
	for word := range strings.SplitAfterSeq(text, " ") {
		r.codec.writeDelta(thinking, word)
	}
}

func (r *reply) closeBlock() {
	if r.blockText != "" {
		r.codec.closeBlock(r.thinking, r.blockText)
		r.blockText = ""
	}
}

// waitForFile creates file+".held", and blocks until file exists or the client disconnects.
func (r *reply) waitForFile(ctx context.Context, file string) {
	if !filepath.IsAbs(file) {
		file = filepath.Join(r.server.Dir, file)
	}
	if err := os.WriteFile(file+".held", nil, 0o644); err != nil {
		r.streamText(false, err.Error())
		return
	}
	tick := time.Tick(10 * time.Millisecond)
	for {
		if _, err := os.Stat(file); err == nil {
			return
		}
		select {
		case <-tick:
		case <-ctx.Done():
			abortConnection()
		}
	}
}

// abortConnection makes net/http close the connection without finishing the response.
func abortConnection() { panic(http.ErrAbortHandler) }
