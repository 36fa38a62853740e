package spawn

import (
	"slices"
	"sync"
)

// A mailbox is an unbounded queue with one receiver. Its senders never block.
type mailbox[T any] struct {
	mu     sync.Mutex
	items  []T
	notify chan struct{} // signaled after each putItem
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{notify: make(chan struct{}, 1)} }

func (m *mailbox[T]) putItem(item T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items = append(m.items, item)
	signalChannel(m.notify)
}

func (m *mailbox[T]) takeAll() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items = nil
	return items
}

func (m *mailbox[T]) containsItem(matches func(T) bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.items, matches)
}

// signalChannel sends on channel, unless a signal is already pending there.
func signalChannel(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
