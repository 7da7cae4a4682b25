package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// A run leaves the journal in three steps: Bury, Erase and Forget. Each purge follows a marker that
// it leaves in place. So the stream's last message always exists, and a follower that waits for End
// gets there, and one that missed purged commits still learns why.

const (
	// exportPatience is how long Erase waits for the export, and exportPoll how often it looks.
	exportPatience = 2 * time.Second
	exportPoll     = 5 * time.Millisecond
)

// IsTombstone reports whether the commit stands for a run that was deleted.
func (c *Commit) IsTombstone() bool {
	return c.GetMarker() == journalv1.Marker_MARKER_DELETING || c.GetMarker() == journalv1.Marker_MARKER_DELETED
}

// Bury appends a tombstone after a run's latest commit. From then on the run is NOT_FOUND, and no
// other can start with its id.
func (j *Journal) Bury(ctx context.Context, tail *Commit) (*Commit, error) {
	return j.mark(ctx, tail, journalv1.Marker_MARKER_DELETING)
}

// Erase removes the blobs and commits of a buried run, and then says so with a second tombstone.
// It is safe to repeat. It first waits for the export to pass the tombstone, because the export
// finds each event's place in EVENTS by counting.
func (j *Journal) Erase(ctx context.Context, tombstone *Commit) error {
	if err := j.awaitExport(ctx, tombstone.Sequence); err != nil {
		return err
	}
	for previous := tombstone.GetPrevious(); previous != 0; {
		data, err := j.get(ctx, previous)
		if status.Code(err) == codes.DataLoss {
			break
		} else if err != nil {
			return err
		}
		// A commit that fails its hash may still say where its blob and the commit before it are.
		commit := &journalv1.Commit{}
		_ = proto.Unmarshal(data, commit)
		previous = min(commit.GetPrevious(), previous-1)
		if digest := commit.GetBlob(); digest != "" {
			if err := j.blobs.Delete(ctx, tombstone.GetTenant(), tombstone.RunID(), digest); err != nil {
				return err
			}
		}
	}
	if err := j.purge(ctx, topology.JournalSubject(tombstone.GetTenant(), tombstone.RunID()), tombstone.Sequence); err != nil {
		return err
	}
	if _, err := j.mark(ctx, tombstone, journalv1.Marker_MARKER_DELETED); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

func (j *Journal) awaitExport(ctx context.Context, sequence uint64) error {
	for deadline := time.Now().Add(exportPatience); time.Now().Before(deadline); time.Sleep(exportPoll) {
		if cursor, err := j.Cursor(ctx); err != nil || cursor.Commit >= sequence {
			return err
		}
	}
	return errors.New("a deleted run cannot be erased yet, because the event-fanout is down or behind")
}

// Forget removes an erased run's tombstones, of which the last has this stream sequence, and so
// frees its id. The horizon must have been raised to that sequence.
func (j *Journal) Forget(ctx context.Context, tenant, run string, sequence uint64) error {
	return j.purge(ctx, topology.JournalSubject(tenant, run), sequence+1)
}

// Horizon returns the stream sequence up to which tombstones may be gone. A follower that stopped
// before it may have missed a deletion, and must start afresh.
func (j *Journal) Horizon(ctx context.Context) (uint64, error) {
	marker, err := j.last(ctx, topology.HorizonSubject)
	if marker == nil {
		return 0, err
	}
	return marker.GetHorizon(), nil
}

// RaiseHorizon makes the horizon at least a stream sequence.
func (j *Journal) RaiseHorizon(ctx context.Context, sequence uint64) error {
	old, err := j.last(ctx, topology.HorizonSubject)
	if err != nil || old != nil && old.GetHorizon() >= sequence {
		return err
	}
	marker := &journalv1.Commit{Marker: journalv1.Marker_MARKER_HORIZON, Horizon: sequence}
	if old != nil {
		marker.Previous = old.Sequence
	}
	data, err := proto.Marshal(sealMarker(marker))
	if err != nil {
		return err
	}
	ack, err := j.js.Publish(ctx, topology.HorizonSubject, data, jetstream.WithExpectLastSequencePerSubject(marker.GetPrevious()))
	if err != nil {
		return fmt.Errorf("raising the journal's horizon: %w", err)
	}
	return j.purge(ctx, topology.HorizonSubject, ack.Sequence)
}

func (j *Journal) mark(ctx context.Context, tail *Commit, marker journalv1.Marker) (*Commit, error) {
	run := &runv1.Run{Id: tail.RunID(), Workflow: tail.GetRun().GetWorkflow(), UpdateTime: timestamppb.Now()}
	summary, err := proto.Marshal(run)
	if err != nil {
		return nil, err
	}
	return j.store(ctx, run, sealMarker(&journalv1.Commit{
		Marker: marker, Tenant: tail.GetTenant(), Summary: summary,
		Previous: tail.Sequence, PreviousHash: tail.GetHash(), Origin: tail.OriginSequence(),
	}), nil)
}

func sealMarker(marker *journalv1.Commit) *journalv1.Commit {
	marker.Format, marker.Id, marker.Salt = Format, randomBytes(12), randomBytes(16)
	marker.EventsHash = eventsHash(marker, nil)
	marker.Hash = linkOf(marker).Hash()
	return marker
}

// purge removes a subject's messages that come before a stream sequence.
func (j *Journal) purge(ctx context.Context, subject string, before uint64) error {
	if err := j.stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(before)); err != nil {
		return fmt.Errorf("purging %s: %w", subject, err)
	}
	return nil
}

// unlessDeleted turns the error of a reader whose run was erased under it into NOT_FOUND.
func (j *Journal) unlessDeleted(ctx context.Context, tail *Commit, err error) error {
	if status.Code(err) == codes.DataLoss {
		if _, gone := j.Tail(ctx, tail.GetTenant(), tail.RunID()); status.Code(gone) == codes.NotFound {
			return gone
		}
	}
	return err
}
