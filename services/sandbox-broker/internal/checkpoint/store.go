// Package checkpoint keeps sandboxes' files in JetStream, for each tenant apart, so that any broker
// can restore them.
//
// Files are cut into chunks that are known by their digest, and chunks are stored together in
// packs. A checkpoint is a record of what changed since its parent, so that its cost does not depend
// on what else there is. The packs that one sandbox writes are a line, which is what is held and
// purged. checkpoint.proto has the format.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// callTimeout is how long NATS may take over one call.
const callTimeout = 30 * time.Second

var (
	// ErrNotFound means that a tenant has no checkpoint with an id, or no longer.
	ErrNotFound = errors.New("the checkpoint does not exist")
	// ErrForeign is the ErrNotFound for an id that this store cannot have made.
	ErrForeign = fmt.Errorf("%w", ErrNotFound)
	// ErrDamaged means that what is stored is not what was saved.
	ErrDamaged = errors.New("the checkpoint is damaged in the store")
	// ErrReleased means that a sandbox's owner was released while its files were being saved.
	ErrReleased = errors.New("the checkpoints of the sandbox's owner have been deleted")

	errNoPack = fmt.Errorf("%w: a pack is missing", ErrDamaged)
	// errOvertaken means that a write's condition did not hold.
	errOvertaken = errors.New("another write came first")
)

// Store holds every tenant's checkpoints. A call that NATS fails gives a filestore.StorageError.
type Store struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	// leader is never out of date, unlike the replica that may answer a get from stream.
	leader nats.JetStreamManager
}

// Open binds to the stream.
func Open(ctx context.Context, js jetstream.JetStream) (*Store, error) {
	stream, err := js.Stream(ctx, topology.CheckpointsStream)
	if err != nil {
		return nil, fmt.Errorf("opening the checkpoint store: %w", err)
	}
	leader, err := js.Conn().JetStream()
	if err != nil {
		return nil, fmt.Errorf("opening the checkpoint store: %w", err)
	}
	return &Store{js, stream, leader}, nil
}

// last returns the newest message that matches a subject, or nil.
func (s *Store) last(ctx context.Context, subject string) (*nats.RawStreamMsg, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	message, err := s.leader.GetLastMsg(topology.CheckpointsStream, subject, nats.Context(ctx))
	if errors.Is(err, nats.ErrMsgNotFound) {
		return nil, nil
	}
	return message, outage(err)
}

// getPack tries a direct get first, which spares the JSON that would be most of a restore's time.
func (s *Store) getPack(ctx context.Context, subject string) ([]byte, error) {
	direct, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if message, err := s.stream.GetLastMsgForSubject(direct, subject); err == nil {
		return message.Data, nil
	}
	message, err := s.last(ctx, subject)
	if err != nil {
		return nil, err
	} else if message == nil {
		return nil, fmt.Errorf("%w from %s", errNoPack, subject)
	}
	return message.Data, nil
}

// publish stores a message durably, and returns its sequence.
func (s *Store) publish(ctx context.Context, subject string, data []byte, conditions ...jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ack, err := s.js.Publish(ctx, subject, data, conditions...)
	if topology.Overtaken(err) {
		return 0, errOvertaken
	} else if err != nil {
		return 0, outage(err)
	}
	return ack.Sequence, nil
}

// purge deletes the messages that match a subject and come before a sequence.
func (s *Store) purge(ctx context.Context, subject string, before uint64) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return outage(s.stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(before)))
}

func outage(err error) error {
	if err == nil {
		return nil
	}
	return filestore.StorageError{Err: fmt.Errorf("reaching the checkpoint store: %w", err)}
}

func checkNames(names ...string) error {
	for _, name := range names {
		if !topology.ValidName(name) {
			return fmt.Errorf("%.140q cannot name a tenant or a holder of checkpoints; use at most 128 of a-z, 0-9, _ and -", name)
		}
	}
	return nil
}
