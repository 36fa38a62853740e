package worktree

import "testing"

func TestSelectConflictSide(t *testing.T) {
	const conflicted = "title\n=======\n<<<<<<< a\nours\n||||||| b\nancestor\n=======\ntheirs\n>>>>>>> c\nend\n"
	const nested = "<<<<<<< a\nfirst\n=======\n<<<<<<< b\nsecond\n=======\nthird\n>>>>>>> c\n>>>>>>> d\n"
	for _, test := range []struct{ conflicted, resolution, expected string }{
		{conflicted, "title\nours\ntheirs\nend", "title\n=======\nours\nend\n"},
		{conflicted, "title\nours\nend", "title\n=======\ntheirs\nend\n"},
		{conflicted, "title\n  theirs\nend", "title\n=======\nours\nend\n"},
		{nested, "first\nsecond", "third\n"},
	} {
		if actual := string(selectConflictSide([]byte(test.conflicted), []byte(test.resolution))); actual != test.expected {
			t.Errorf("resolution %q: expected %q, actual %q", test.resolution, test.expected, actual)
		}
	}
}
