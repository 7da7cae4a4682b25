package runner

import (
	"sync"
)

// message is a heldWake, a *request, a landing, a remark, a choreEnd, or nil to have the driver go on.
type message any

// inbox is a driver's queue. It has no bound of its own, since a run has only so many effects in
// flight and only so many commits.
type inbox struct {
	ready chan struct{}

	mu       sync.Mutex
	messages []message
}

func newInbox() *inbox {
	return &inbox{ready: make(chan struct{}, 1)}
}

func (i *inbox) put(m message) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.messages = append(i.messages, m)
	select {
	case i.ready <- struct{}{}:
	default:
	}
}

// take returns all that has come, so that results which arrive together share a commit.
func (i *inbox) take() []message {
	i.mu.Lock()
	defer i.mu.Unlock()
	messages := i.messages
	i.messages = nil
	return messages
}

func (i *inbox) empty() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return len(i.messages) == 0
}
