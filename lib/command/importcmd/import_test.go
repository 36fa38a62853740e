package importcmd

import (
	"slices"
	"testing"

	"convoy/lib/queue/backlog"
)

func TestFormatRow(t *testing.T) {
	actual := formatRow(&backlog.Message{Thread: "c", Prompt: "title\nbody", Needs: []string{"a", "b"}, Priority: new(int64(-1))})
	if expected := []string{"c", "-1", "a +1", "title"}; !slices.Equal(actual, expected) {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}
