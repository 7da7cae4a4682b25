package journal

import (
	"bytes"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

// Format is the version of the commits that this build writes, and the newest that it reads.
const Format = 1

// Commit is a stored commit.
type Commit struct {
	*journalv1.Commit
	// Sequence is its place in the stream, among the commits of all runs.
	Sequence uint64
	run      *runv1.Run
	// These are zero unless this process stored it.
	trace      *trace
	eventBytes int
}

// Decode reads a message of the JOURNAL stream, and checks all but its events against its hash.
func Decode(sequence uint64, data []byte) (*Commit, error) {
	commit := &Commit{Commit: &journalv1.Commit{}, Sequence: sequence, run: &runv1.Run{}}
	if proto.Unmarshal(data, commit.Commit) != nil || proto.Unmarshal(commit.GetSummary(), commit.run) != nil {
		return nil, commit.damaged("it cannot be decoded")
	}
	if commit.GetFormat() <= Format && !bytes.Equal(commit.Link().Hash(), commit.GetHash()) {
		return nil, commit.damaged("it does not match its hash")
	}
	return commit, nil
}

// GetRun returns the run as the commit leaves it, without input, attachments and output.
func (c *Commit) GetRun() *runv1.Run {
	return c.run
}

// EventBytes returns the size of the events of a commit that Append returned.
func (c *Commit) EventBytes() int {
	return c.eventBytes
}

// RunID returns the id of the commit's run.
func (c *Commit) RunID() string {
	return c.GetRun().GetId()
}

// LastSeq returns the number of the commit's last event.
func (c *Commit) LastSeq() int64 {
	return c.GetRun().GetLastSeq()
}

// OriginSequence returns the stream sequence of the run's first commit.
func (c *Commit) OriginSequence() uint64 {
	if c.GetOrigin() == 0 {
		return c.Sequence
	}
	return c.GetOrigin()
}

// MetadataSequence returns the stream sequence of the commit whose summary has the run's metadata
// as of this one, or 0 if it has none.
func (c *Commit) MetadataSequence() uint64 {
	if c.run.GetMetadata() != nil {
		return c.Sequence
	}
	return c.GetMetadataAt()
}

// Follows reports whether c is the next link of the chain after previous.
func (c *Commit) Follows(previous *Commit) bool {
	return c.GetPrevious() == previous.Sequence && c.GetFirstSeq() == previous.LastSeq()+1 &&
		bytes.Equal(c.GetPreviousHash(), previous.GetHash())
}

func (c *Commit) damaged(reason string) error {
	return status.Errorf(codes.DataLoss, "the journal's commit %d, of the run %q, is damaged: %s", c.Sequence, c.RunID(), reason)
}

// Events returns a commit's events, checked against its hash. Each call decodes them afresh.
func (j *Journal) Events(ctx context.Context, commit *Commit) ([]*eventv1.Event, error) {
	encoded, err := j.Encoded(ctx, commit)
	if err != nil {
		return nil, err
	}
	events := make([]*eventv1.Event, len(encoded))
	for i, data := range encoded {
		events[i] = &eventv1.Event{}
		if err := proto.Unmarshal(data, events[i]); err != nil {
			return nil, commit.damaged("an event cannot be decoded")
		}
	}
	return events, nil
}

// Encoded is Events in the bytes that were hashed.
func (j *Journal) Encoded(ctx context.Context, commit *Commit) ([][]byte, error) {
	if commit.GetFormat() > Format {
		return nil, status.Errorf(codes.FailedPrecondition, "the run %q is stored in format %d, and this build reads up to %d; upgrade runmesh",
			commit.RunID(), commit.GetFormat(), Format)
	}
	body := commit.GetEvents()
	if digest := commit.GetBlob(); digest != "" {
		data, err := j.blobs.Get(ctx, commit.GetTenant(), commit.RunID(), digest)
		if err != nil {
			return nil, err
		}
		body = &journalv1.Events{}
		if err := proto.Unmarshal(data, body); err != nil {
			return nil, commit.damaged("its blob cannot be decoded")
		}
	}
	if !bytes.Equal(eventsHash(commit.Commit, body.GetEvents()), commit.GetEventsHash()) {
		return nil, commit.damaged("its events do not match its hash")
	}
	return body.GetEvents(), nil
}
