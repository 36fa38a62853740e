package edit

// This file edits a prompt in the user's editor.

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/queue/enqueue"
	"convoy/lib/store"
)

// editInEditor holds no lock while the editor is open. If the store then rejects the
// new prompt, for example because the thread has started, the text is left in a file.
func (c *command) editInEditor(ctx context.Context, db *store.DB, edit *store.Edit) (err error) {
	edit.Message, edit.ExpectedPrompt, err = db.GetEditablePrompt(ctx, c.Thread, c.Message)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp("", "convoy-prompt-*.md")
	if err != nil {
		return err
	}
	edit.Prompt, err = readEditedPrompt(ctx, file, edit.ExpectedPrompt)
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	thread, err := db.EditThread(ctx, c.Thread, edit)
	if err != nil {
		cli.PrintDiagnostic("the edited prompt is in %s", file.Name())
		return err
	}
	_ = os.Remove(file.Name()) // the prompt is stored
	return c.printThreads(thread)
}

// readEditedPrompt writes prompt to file, closes it, and returns its text after the editor has exited.
func readEditedPrompt(ctx context.Context, file *os.File, prompt string) (string, error) {
	original := strings.TrimSuffix(prompt, "\n") + "\n"
	_, err := file.WriteString(original)
	if err := cmp.Or(err, file.Close()); err != nil {
		return "", err
	}
	if err := runEditor(ctx, file.Name()); err != nil {
		return "", err
	}
	data, err := os.ReadFile(file.Name())
	if err != nil || string(data) == original {
		return prompt, err
	}
	return enqueue.NormalizeEditedPrompt(strings.TrimSuffix(string(data), "\n"))
}

// runEditor lets the shell expand the editor's command, as git does. The editor writes to stderr, because stdout is for records.
func runEditor(ctx context.Context, path string) error {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"))
	if editor == "" && !cli.IsTerminal(os.Stdin) {
		return exitcode.Usage.Errorf("no prompt or setting was given, and EDITOR is not set").Hintf("give a prompt in quotes, or - to read it from stdin")
	}
	editor = cmp.Or(editor, "vi")
	signals := make(chan os.Signal, 1) // The editor handles these keys itself.
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT)
	defer signal.Stop(signals)
	process := exec.CommandContext(ctx, "/bin/sh", "-c", editor+` "$@"`, "convoy-edit", path)
	process.Stdin = os.Stdin
	process.Stdout = os.Stderr
	process.Stderr = os.Stderr
	if err := process.Run(); err != nil {
		return exitcode.Failed.Errorf("editor %q failed, so nothing is changed: %w", editor, err)
	}
	return nil
}
