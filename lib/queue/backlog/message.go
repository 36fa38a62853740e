package backlog

import "iter"

// A Message is one line for convoy-send --jsonl. It has no field that sets a command or a run's settings.
type Message struct {
	Thread   string   `json:"thread"`
	Key      string   `json:"key"`
	Prompt   string   `json:"prompt"`
	Needs    []string `json:"needs,omitempty"`
	Priority *int64   `json:"priority,omitempty"`
}

// ListMessages yields a message for each open task, after those of its prerequisites.
func (b *Backlog) ListMessages() iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		for _, t := range b.order {
			if !yield(b.buildMessage(t)) {
				return
			}
		}
	}
}

func (b *Backlog) buildMessage(t *task) (*Message, error) {
	prompt, err := b.prompts.getPrompt(t.prompt)
	if t.occurrence > 0 || t.hasRepeatedTitle {
		prompt = appendSection(prompt, "Listed under", t.heading)
	}
	message := &Message{Prompt: prompt, Priority: t.priority}
	message.Thread, message.Key = b.source.deriveNames(t)
	for _, prerequisite := range t.prerequisites {
		thread, _ := b.source.deriveNames(prerequisite)
		message.Needs = append(message.Needs, thread)
	}
	return message, err
}
