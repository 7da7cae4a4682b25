package journal

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
)

// Format is the version of the commits that this build writes, and the newest that it reads.
const Format = 1

// Commit is a stored commit.
type Commit struct {
	*journalv1.Commit
	// Sequence is its place in the stream, among the commits of all runs.
	Sequence uint64
}

// Decode reads a message of the JOURNAL stream.
func Decode(sequence uint64, data []byte) (*Commit, error) {
	commit := &Commit{&journalv1.Commit{}, sequence}
	if err := proto.Unmarshal(data, commit.Commit); err != nil {
		return nil, commit.damaged("it cannot be decoded")
	}
	return commit, nil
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
	if !bytes.Equal(chainHash(commit.Commit, body.GetEvents()), commit.GetHash()) {
		return nil, commit.damaged("its events do not match its hash")
	}
	events := make([]*eventv1.Event, len(body.GetEvents()))
	for i, data := range body.GetEvents() {
		events[i] = &eventv1.Event{}
		if err := proto.Unmarshal(data, events[i]); err != nil {
			return nil, commit.damaged("an event cannot be decoded")
		}
	}
	return events, nil
}

// chainHash is SHA-256(previous hash, digest of each event). An event's digest is SHA-256(its
// salt, its bytes), and its salt is the HMAC-SHA-256 of its number under the commit's salt.
func chainHash(commit *journalv1.Commit, events [][]byte) []byte {
	chain, digest, salts := sha256.New(), sha256.New(), hmac.New(sha256.New, commit.GetSalt())
	chain.Write(commit.GetPreviousHash())
	for i, event := range events {
		salts.Reset()
		salts.Write(binary.BigEndian.AppendUint64(nil, uint64(commit.GetFirstSeq())+uint64(i)))
		digest.Reset()
		digest.Write(salts.Sum(nil))
		digest.Write(event)
		chain.Write(digest.Sum(nil))
	}
	return chain.Sum(nil)
}
