package adapter

// This file assembles text and reasoning deltas into complete blocks.

import (
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// textBlocks holds the incomplete blocks of a turn, and the end of the main agent's text.
type textBlocks struct {
	open []*openBlock

	lastText     string // the main agent's latest complete block of text
	previousText string // the block before lastText, if the two were split only by MaxTextBytes
	truncated    bool   // the same text had further blocks before previousText
}

// An openBlock is text that has arrived as deltas, and not yet as a complete block.
type openBlock struct {
	kind             string // record.KindText or record.KindReasoning
	parentToolCallID string
	text             strings.Builder
}

// findOpenBlock returns the index in b.open of the matching block, or -1.
func (b *textBlocks) findOpenBlock(kind, parentToolCallID string) int {
	return slices.IndexFunc(b.open, func(block *openBlock) bool {
		return block.kind == kind && block.parentToolCallID == parentToolCallID
	})
}

// emitDelta appends event.Text to its block. If that would make the block larger than
// MaxTextBytes, it ends the block and starts a new one.
func (t *Turn) emitDelta(event record.Event) {
	if event.Text == "" {
		return
	}
	blocks := &t.blocks
	kind := strings.TrimSuffix(event.Kind, "-delta")
	index := blocks.findOpenBlock(kind, event.ParentToolCallID)
	if index >= 0 && blocks.open[index].text.Len()+len(event.Text) > MaxTextBytes {
		truncated := blocks.previousText != ""
		t.endBlock(blocks.open[index], false)
		if kind == record.KindText && event.ParentToolCallID == "" {
			blocks.previousText = blocks.lastText
			blocks.lastText = ""
			blocks.truncated = truncated
		}
		index = -1
	}
	if index < 0 {
		index = len(blocks.open)
		blocks.open = append(blocks.open, &openBlock{kind: kind, parentToolCallID: event.ParentToolCallID})
	}
	blocks.open[index].text.WriteString(event.Text)
	t.appendEvent(event)
}

// emitBlock emits a complete block, which replaces the deltas before it. If event.Text is
// empty, the text of those deltas is used.
func (t *Turn) emitBlock(event record.Event) {
	blocks := &t.blocks
	if index := blocks.findOpenBlock(event.Kind, event.ParentToolCallID); index >= 0 {
		if event.Text == "" {
			event.Text = blocks.open[index].text.String()
		}
		blocks.open = slices.Delete(blocks.open, index, index+1)
	}
	if event.Text == "" {
		return
	}
	if event.Kind == record.KindText && event.ParentToolCallID == "" {
		if blocks.lastText != "" {
			blocks.previousText = ""
			blocks.truncated = false
		}
		blocks.lastText = event.Text
	}
	t.appendEvent(event)
}

func (t *Turn) endBlock(block *openBlock, partial bool) {
	t.Emit(block.kind, record.Event{ParentToolCallID: block.parentToolCallID, Partial: partial})
}

// EndBlocks emits a complete block for every block that has only deltas. If partial is
// true, the blocks are marked as interrupted or abandoned. To end a single block, call
// Emit with its kind and no text.
func (t *Turn) EndBlocks(partial bool) {
	for len(t.blocks.open) > 0 {
		t.endBlock(t.blocks.open[0], partial)
	}
}

// GetFinalAnswer returns the final answer. If that is longer than MaxTextBytes, it returns
// the last MaxTextBytes bytes, and truncated is true.
func (t *Turn) GetFinalAnswer() (text string, truncated bool) {
	if t.Result != nil && t.Result.Text != "" {
		text = t.Result.Text
	} else {
		text = t.blocks.previousText + t.blocks.lastText
		truncated = t.blocks.truncated
	}
	return textutil.TailUTF8(text, MaxTextBytes), truncated || len(text) > MaxTextBytes
}
