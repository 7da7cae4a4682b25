// Package conversation stores the histories of `conversation` keys.
//
// A history is written in parts, and then its head is replaced by a compare-and-set. A part's subject
// has the version and the content's digest, so writers that race never mix their parts, and any of
// them can tell which parts no head will ever name.
package conversation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/blob"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// Name says which conversation.
type Name struct {
	Tenant, Workflow, Agent, Key string
}

func (n Name) subject() string {
	return topology.ConversationSubject(n.Tenant, blob.Digest(fmt.Appendf(nil, "%q%q%q", n.Workflow, n.Agent, n.Key)))
}

// Stored is a history with the time of its last change.
type Stored struct {
	machine.History
	Time time.Time
}

// Store is safe for concurrent use, by any number of schedulers.
type Store struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// Open binds to the stream.
func Open(ctx context.Context, js jetstream.JetStream) (*Store, error) {
	stream, err := js.Stream(ctx, topology.ConversationsStream)
	if err != nil {
		return nil, fmt.Errorf("opening the conversations: %w", err)
	}
	return &Store{js, stream}, nil
}

// head says which version of a conversation is the current one. A deleted one has no parts.
type head struct {
	Version int64  `json:"version"`
	Digest  string `json:"digest,omitempty"`
	Parts   int    `json:"parts,omitempty"`
	// Redaction has the rules of every run that has written to it since it was last empty.
	Redaction *corev1.Redaction `json:"redaction,omitempty"`

	// sequence is its place in the stream, or 0 for a conversation that was never stored.
	sequence uint64
	time     time.Time
}

// Read returns a history, which is empty for a conversation that was deleted or never stored.
func (s *Store) Read(ctx context.Context, name Name) (Stored, error) {
	for failed := uint64(0); ; {
		current, err := s.head(ctx, name)
		if err != nil {
			return Stored{}, err
		}
		messages, err := s.readParts(ctx, name, current)
		switch {
		case !errors.Is(err, errIncomplete):
			return Stored{machine.History{Version: current.Version, Messages: messages, Redaction: current.Redaction}, current.time}, err
		case current.sequence == failed:
			return Stored{}, status.Errorf(codes.DataLoss, "the conversation %.80q of the agent %s is damaged; delete it to start afresh", name.Key, name.Agent)
		}
		// A newer version may have swept the parts away meanwhile.
		failed = current.sequence
	}
}

// Save stores a history if the stored version is the one before it. So it is safe to repeat, to do
// late, and to do after a deletion.
func (s *Store) Save(ctx context.Context, name Name, history machine.History) error {
	current, err := s.head(ctx, name)
	if err != nil {
		return err
	}
	if current.Version == history.Version-1 {
		next, err := s.writeParts(ctx, name, history)
		if err != nil {
			return err
		}
		next.Redaction = redact.Union(current.Redaction, history.Redaction)
		if replaced, err := s.replace(ctx, name, current, next); err != nil {
			return err
		} else if !replaced {
			// The write that came first may still be under way, and may yet fail.
			return s.Save(ctx, name, history)
		}
	}
	return s.sweep(ctx, name)
}

// Delete empties a conversation. It raises the version even of one that is empty, so that no step
// which has read it can store it.
func (s *Store) Delete(ctx context.Context, name Name) error {
	for {
		current, err := s.head(ctx, name)
		if err != nil {
			return err
		}
		replaced, err := s.replace(ctx, name, current, head{Version: current.Version + 1})
		if err != nil {
			return err
		}
		if replaced {
			return s.sweep(ctx, name)
		}
	}
}

func (s *Store) head(ctx context.Context, name Name) (head, error) {
	// A step that was shown an outdated history could not store its turn.
	if _, err := topology.Doubt(ctx, s.js); err != nil {
		return head{}, err
	}
	message, err := s.stream.GetLastMsgForSubject(ctx, name.subject())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return head{}, nil
	} else if err != nil {
		return head{}, fmt.Errorf("reading a conversation: %w", err)
	}
	current := head{sequence: message.Sequence, time: message.Time}
	err = json.Unmarshal(message.Data, &current)
	return current, err
}

// replace reports false when another writer has come first.
func (s *Store) replace(ctx context.Context, name Name, old, next head) (bool, error) {
	data, err := json.Marshal(next)
	if err != nil {
		return false, err
	}
	_, err = topology.Replace(ctx, s.js, name.subject(), data, jetstream.WithExpectLastSequencePerSubject(old.sequence))
	if err != nil && !topology.Overtaken(err) {
		return false, fmt.Errorf("storing a conversation: %w", err)
	}
	return err == nil, nil
}
