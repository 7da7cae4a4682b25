package journal

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// Follow hands every commit after a stream sequence to handle, in order, until ctx ends or
// something fails. With each it says whether more are already stored, so that a reader can work
// in batches. A damaged commit comes as one of no run, whose Events fails, so that it holds up no
// other run.
func (j *Journal) Follow(ctx context.Context, after uint64, handle func(commit *Commit, more bool) error) error {
	consumer, err := j.js.OrderedConsumer(ctx, topology.JournalStream, jetstream.OrderedConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       after + 1,
		InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return fmt.Errorf("following the journal: %w", err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(256), jetstream.PullHeartbeat(2*time.Second))
	if err != nil {
		return fmt.Errorf("following the journal: %w", err)
	}
	defer messages.Stop()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return fmt.Errorf("following the journal: %w", err)
		}
		position, err := message.Metadata()
		if err != nil {
			return err
		}
		commit, err := Decode(position.Sequence.Stream, message.Data())
		if err != nil {
			commit = &Commit{Commit: &journalv1.Commit{}, Sequence: position.Sequence.Stream}
		}
		if err := handle(commit, position.NumPending > 0); err != nil {
			return err
		}
	}
}
