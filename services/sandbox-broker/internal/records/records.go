// Package records keeps messages of one kind in the stream SANDBOXES, one on each subject.
package records

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// callTimeout is how long NATS may take over one call.
const callTimeout = 30 * time.Second

// ErrChanged means that a subject did not hold what a write expected.
var ErrChanged = errors.New("the record has changed meanwhile")

// Shelf holds records of the type M. A call that NATS fails gives a filestore.StorageError.
type Shelf[M proto.Message] struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// Record is a stored message.
type Record[M proto.Message] struct {
	Value   M
	Subject string
	// Sequence is greater for each later write.
	Sequence uint64
}

// Open binds to the stream.
func Open[M proto.Message](ctx context.Context, js jetstream.JetStream) (*Shelf[M], error) {
	stream, err := js.Stream(ctx, topology.SandboxesStream)
	if err != nil {
		return nil, fmt.Errorf("opening the records of sandboxes: %w", err)
	}
	return &Shelf[M]{js, stream}, nil
}

// Put stores a value in place of the record with a sequence, or of none if that is 0.
func (s *Shelf[M]) Put(ctx context.Context, subject string, value M, replaces uint64) error {
	data, err := proto.Marshal(value)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = topology.Replace(ctx, s.js, subject, data, jetstream.WithExpectLastSequencePerSubject(replaces))
	// Not topology.Overtaken: callers take ErrChanged to mean that the other write is stored.
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		return ErrChanged
	}
	return outage(err)
}

// Last returns the newest record whose subject matches, or nil.
func (s *Shelf[M]) Last(ctx context.Context, subject string) (*Record[M], error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return decode[M](s.stream.GetLastMsgForSubject(ctx, subject))
}

// After yields the records whose subjects match, oldest first, from after a sequence. An error is its last value.
func (s *Shelf[M]) After(ctx context.Context, subject string, sequence uint64) iter.Seq2[*Record[M], error] {
	return func(yield func(*Record[M], error) bool) {
		for {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			next, err := decode[M](s.stream.GetMsg(ctx, sequence+1, jetstream.WithGetMsgSubject(subject)))
			cancel()
			if next == nil && err == nil || !yield(next, err) || err != nil {
				return
			}
			sequence = next.Sequence
		}
	}
}

// Delete removes a subject's record, if it has one.
func (s *Shelf[M]) Delete(ctx context.Context, subject string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return outage(s.stream.Purge(ctx, jetstream.WithPurgeSubject(subject)))
}

func decode[M proto.Message](message *jetstream.RawStreamMsg, err error) (*Record[M], error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, outage(err)
	}
	var none M
	value := none.ProtoReflect().New().Interface().(M)
	if err := proto.Unmarshal(message.Data, value); err != nil {
		return nil, fmt.Errorf("the record %s is damaged: %w", message.Subject, err)
	}
	return &Record[M]{value, message.Subject, message.Sequence}, nil
}

func outage(err error) error {
	if err == nil {
		return nil
	}
	return filestore.StorageError{Err: fmt.Errorf("reaching the records of sandboxes: %w", err)}
}
