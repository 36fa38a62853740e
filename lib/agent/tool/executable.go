package tool

// This file implements user-defined tools: programs that read JSON on stdin and print JSON.

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// maxStderrBytes is how much of the end of a failed program's stderr is sent to the model.
const maxStderrBytes = 2 << 10

// A Declaration describes an executable tool to the model. It is the content of tools/NAME.json.
type Declaration struct {
	Description string             `json:"description"`
	Parameters  *jsonschema.Schema `json:"parameters"`
}

// ParseDeclaration decodes and validates a declaration.
func ParseDeclaration(data []byte) (Declaration, error) {
	var d Declaration
	if err := record.NewStrictDecoder(data).Decode(&d); err != nil {
		return d, err
	}
	if strings.TrimSpace(d.Description) == "" {
		return d, errors.New(`the required key "description" is missing or empty`)
	}
	if d.Parameters == nil || d.Parameters.Type != "object" {
		return d, errors.New(`parameters must be a JSON Schema with "type": "object"`)
	}
	_, err := d.Parameters.Resolve(nil)
	return d, err
}

// A Program specifies how to run an executable tool.
type Program struct {
	Path    func() (string, error) // called before each execution, so it can create the file lazily
	Env     []string
	Timeout time.Duration
}

// NewExecutable returns a tool that runs program.
func NewExecutable(name string, declaration Declaration, program Program) Tool {
	return Tool{
		Name:        name,
		Description: declaration.Description,
		Schema:      declaration.Parameters,
		handler:     program.executeCall,
	}
}

// executeCall runs the program in its own process group, which is killed if p.Timeout elapses.
func (p Program) executeCall(ctx context.Context, call Call) ([]byte, error) {
	path, err := p.Path()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	stdout := &tailBuffer{limit: maxOutputBytes + 1}
	stderr := &tailBuffer{limit: maxStderrBytes}
	cmd := exec.CommandContext(ctx, path)
	cmd.Env = append(slices.Clip(p.Env), call.Env)
	cmd.Stdin = strings.NewReader(call.Input + "\n")
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // A background child may keep the pipes open.

	switch err := cmd.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return validateOutput(stdout.data)
	case errors.Is(err, syscall.ENOEXEC):
		return nil, errors.New("the tool's program is not executable on this worker; a script needs #! on its first line")
	case errors.Is(err, syscall.ENOENT):
		return nil, errors.New("the interpreter on the tool's #! line is not installed on this worker")
	case ctx.Err() != nil:
		return nil, fmt.Errorf("timed out after %v (tool_timeout in agent.toml)", p.Timeout)
	default:
		message := err.Error() + ": " + strings.TrimSpace(string(stderr.data))
		return nil, errors.New(strings.TrimSuffix(message, ": "))
	}
}

// validateOutput returns the JSON value in a program's stdout. Empty output is null.
func validateOutput(stdout []byte) ([]byte, error) {
	if len(stdout) > maxOutputBytes {
		return stdout, nil // Tool.Run rejects it.
	}
	output := record.TrimLine(stdout)
	if len(output) == 0 {
		return []byte("null"), nil
	}
	if decodeJSON(string(output), new(record.RawJSON)) != nil {
		return nil, errors.New("the tool's output is not JSON: " + textutil.FormatOneLine(string(output), 500))
	}
	return output, nil
}

// A tailBuffer keeps the last limit bytes that are written to it.
type tailBuffer struct {
	data  []byte
	limit int
}

func (b *tailBuffer) Write(data []byte) (int, error) {
	b.data = append(b.data, data...)
	b.data = b.data[max(0, len(b.data)-b.limit):]
	return len(data), nil
}
