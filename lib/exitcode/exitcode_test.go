package exitcode

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestWrappedCommandErrorKeepsStatusHintAndCause(t *testing.T) {
	err := fmt.Errorf("loading: %w", Usage.Errorf("config: %w", fs.ErrNotExist).Hintf("create %s", "c.toml"))
	if expected := "loading: config: file does not exist"; err.Error() != expected {
		t.Errorf("expected message %q, actual %q", expected, err)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("expected an error that wraps fs.ErrNotExist, actual %#v", err)
	}
	actual, ok := errors.AsType[*CommandError](err)
	if !ok || actual.Status != Usage || actual.Hint != "create c.toml" {
		t.Errorf(`expected status 2 and hint "create c.toml", actual %#v`, actual)
	}
}

func TestStatusIsAnError(t *testing.T) {
	if actual, expected := BrokenPipe.Error(), "exit status 141"; actual != expected {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}
