package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

// Follow hands every commit after a stream sequence to handle, in order, until ctx ends or
// something fails. Each is durable. A damaged commit comes as one of no run, whose Events fails, so
// that it holds up no other run.
func (j *Journal) Follow(ctx context.Context, after uint64, handle func(*Commit) error) error {
	return j.FollowSome(ctx, after, nil, handle)
}

// FollowSome is Follow, but does not decode the commits of runs that are not wanted, which come as those of no run.
func (j *Journal) FollowSome(ctx context.Context, after uint64, wanted func(tenant, run string) bool, handle func(*Commit) error) error {
	consumer, err := j.js.OrderedConsumer(ctx, topology.JournalStream, jetstream.OrderedConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       after + 1,
		InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return fmt.Errorf("following the journal: %w", err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(1000), jetstream.PullHeartbeat(2*time.Second))
	if err != nil {
		return fmt.Errorf("following the journal: %w", err)
	}
	defer messages.Stop()
	for synced := ""; ; {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return fmt.Errorf("following the journal: %w", err)
		}
		position, err := message.Metadata()
		if err != nil {
			return err
		}
		commit := &Commit{Sequence: position.Sequence.Stream}
		if wanted == nil || wanted(topology.RunOf(message.Subject())) {
			if synced, err = j.awaitSync(ctx, message, commit.Sequence, synced); err != nil {
				return fmt.Errorf("following the journal: %w", err)
			}
			if decoded, err := Decode(commit.Sequence, message.Data()); err == nil {
				commit = decoded
			}
		}
		if err := handle(commit); err != nil {
			return err
		}
	}
}

// awaitSync returns a message's batch once that is durable, given the last that was. A consumer can see a batch
// before its last sync. A get cannot, and so waits for that.
func (j *Journal) awaitSync(ctx context.Context, message jetstream.Msg, sequence uint64, synced string) (string, error) {
	batch := message.Headers().Get(topology.BatchHeader)
	if batch == "" || batch == synced {
		return synced, nil
	}
	if _, err := j.stream.GetMsg(ctx, sequence); err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return "", err
	}
	return batch, nil
}
