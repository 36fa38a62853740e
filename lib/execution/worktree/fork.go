package worktree

import "convoy/lib/record"

// inheritForkBase gives a fork, which starts from startCommits, the base of its source. The source's
// changes are then part of the fork's, so those to protected files are still verified. If the fork
// also starts from other branches, its base stays the merge of all of them.
func (t *Tree) inheritForkBase(order *record.Order, startCommits []string) error {
	if len(startCommits) != 1 || len(order.Prerequisites) == 0 || order.Prerequisites[0].ForkBase == "" {
		return nil
	}
	base, err := t.source.git.resolveCommit(order.Prerequisites[0].ForkBase)
	if err == nil && base != "" && base != t.BaseCommit {
		t.StartCommit = t.BaseCommit
		t.BaseCommit = base
	}
	return err
}
