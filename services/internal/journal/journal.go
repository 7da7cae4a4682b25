// Package journal stores each run as a fenced, hash-chained list of commits in JetStream.
package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/blob"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// Journal reads and appends commits. It is safe for concurrent use.
type Journal struct {
	// Seal signs the hash of a run's last commit. A writer sets it before its first Append.
	Seal func(hash []byte) []byte
	// Appended, if a writer sets it, is told of the events that Append has stored, and how long that took.
	Appended func(events []*eventv1.Event, took time.Duration)

	js      jetstream.JetStream
	stream  jetstream.Stream
	blobs   *blob.Store
	cursors jetstream.KeyValue

	committer committer
}

// Open binds to the JOURNAL stream.
func Open(ctx context.Context, js jetstream.JetStream) (*Journal, error) {
	stream, err := js.Stream(ctx, topology.JournalStream)
	if err != nil {
		return nil, fmt.Errorf("opening the journal: %w", err)
	}
	blobs, err := blob.Open(ctx, js)
	if err != nil {
		return nil, err
	}
	cursors, err := js.KeyValue(ctx, topology.CursorsBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the cursors: %w", err)
	}
	config := stream.CachedInfo().Config
	return &Journal{js: js, stream: stream, blobs: blobs, cursors: cursors, committer: committer{js: js, batches: config.AllowAtomicPublish && config.Replicas == 1}}, nil
}

// ID tells this journal from any other.
func (j *Journal) ID() string {
	return j.stream.CachedInfo().Config.Metadata[topology.JournalIDKey]
}

// Restored reports whether the journal began as a backup of another.
func (j *Journal) Restored() bool {
	return j.stream.CachedInfo().Config.Metadata[topology.RestoredKey] != ""
}

// End returns the stream sequence of the latest commit of any run.
func (j *Journal) End(ctx context.Context) (uint64, error) {
	// A handle of its own, because Info on a shared one races with its other users.
	stream, err := j.js.Stream(ctx, topology.JournalStream)
	if err != nil {
		return 0, fmt.Errorf("reading the journal's end: %w", err)
	}
	info := stream.CachedInfo()
	if info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
		// Any replica answers then, however far behind it is.
		return 0, fmt.Errorf("reading the journal's end during an election: %w", nats.ErrNoResponders)
	}
	return info.State.LastSeq, nil
}

// AwaitEnd is End for a service that starts, and so can wait for an election.
func (j *Journal) AwaitEnd(ctx context.Context) (end uint64, err error) {
	err = topology.OnceFormed(ctx, j.js.Conn(), func(ctx context.Context) (err error) {
		end, err = j.End(ctx)
		return err
	})
	return end, err
}

// EndAt returns what End would have at a time.
func (j *Journal) EndAt(ctx context.Context, at time.Time) (uint64, error) {
	consumer, err := j.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &at, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Second,
	})
	if err != nil {
		return 0, fmt.Errorf("finding a time in the journal: %w", err)
	}
	return consumer.CachedInfo().Delivered.Stream, nil
}

// Tail returns a run's latest commit, or a NOT_FOUND status. The id may come from a request.
func (j *Journal) Tail(ctx context.Context, tenant, run string) (*Commit, error) {
	if topology.ValidName(run) {
		tail, err := j.last(ctx, topology.JournalSubject(tenant, run))
		if again := false; tail == nil && err == nil {
			if again, err = j.Doubt(ctx); again {
				tail, err = j.last(ctx, topology.JournalSubject(tenant, run))
			}
		}
		if tail != nil && tail.IsTombstone() {
			return nil, status.Errorf(codes.NotFound, "the run %s has been deleted", run)
		}
		if tail != nil || err != nil {
			return tail, err
		}
	}
	return nil, status.Errorf(codes.NotFound, "there is no run %.128q", run)
}

// Doubt is topology.Doubt.
func (j *Journal) Doubt(ctx context.Context) (again bool, err error) {
	return topology.Doubt(ctx, j.js)
}

// last returns a subject's latest commit, or nil if it has none.
func (j *Journal) last(ctx context.Context, subject string) (*Commit, error) {
	message, err := j.stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", subject, err)
	}
	return Decode(message.Sequence, message.Data)
}

// At returns the commit with a stream sequence.
func (j *Journal) At(ctx context.Context, sequence uint64) (*Commit, error) {
	data, err := j.get(ctx, sequence)
	if err != nil {
		return nil, err
	}
	return Decode(sequence, data)
}

func (j *Journal) get(ctx context.Context, sequence uint64) ([]byte, error) {
	message, err := j.stream.GetMsg(ctx, sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		if again, doubt := j.Doubt(ctx); again {
			message, err = j.stream.GetMsg(ctx, sequence)
		} else if doubt != nil {
			err = doubt
		}
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, status.Errorf(codes.DataLoss, "the journal has lost its commit %d", sequence)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the commit %d: %w", sequence, err)
	}
	return message.Data, nil
}

// Since returns the commits up to tail that hold events after afterSeq, oldest first. It follows
// their pointers, because a scan of the subject would hold the stream's lock against all appends.
func (j *Journal) Since(ctx context.Context, tail *Commit, afterSeq int64) ([]*Commit, error) {
	var commits []*Commit
	if err := j.walkBack(ctx, tail, afterSeq, func(commit *Commit) { commits = append(commits, commit) }); err != nil {
		return nil, err
	}
	slices.Reverse(commits)
	return commits, nil
}

// walkBack visits the commits that Since returns, newest first.
func (j *Journal) walkBack(ctx context.Context, tail *Commit, afterSeq int64, visit func(*Commit)) error {
	if tail.LastSeq() <= afterSeq {
		return nil
	}
	visit(tail)
	back := rewinder{journal: j, guide: tail}
	for commit := tail; commit.GetFirstSeq() > afterSeq+1; {
		previous, err := back.before(ctx, commit, commit.GetFirstSeq()-afterSeq-1)
		if err != nil {
			return err
		}
		if !commit.Follows(previous) {
			return commit.damaged("it does not follow the commit before it")
		}
		visit(previous)
		commit = previous
	}
	return nil
}

// Read yields a run's events after afterSeq and up to tail, in order. An error is its last value.
func (j *Journal) Read(ctx context.Context, tail *Commit, afterSeq int64) iter.Seq2[*eventv1.Event, error] {
	return func(yield func(*eventv1.Event, error) bool) {
		commits, err := j.Since(ctx, tail, afterSeq)
		if err != nil {
			yield(nil, j.unlessDeleted(ctx, tail, err))
			return
		}
		for _, commit := range commits {
			events, err := j.Events(ctx, commit)
			if err != nil {
				yield(nil, j.unlessDeleted(ctx, tail, err))
				return
			}
			for _, event := range events {
				if event.GetSeq() > afterSeq && !yield(event, nil) {
					return
				}
			}
		}
	}
}
