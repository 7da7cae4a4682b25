package journal

import (
	"crypto/sha256"
	"encoding/binary"

	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
)

// Link is all that a commit's hash is made of. Its digests are salted, so they tell nothing of the
// content.
type Link struct {
	Previous []byte
	Format   uint32
	FirstSeq int64
	// Summary is the digest of the tenant and the summary, and Events is what HashOf gives for the events'.
	Summary, Events []byte
}

// Hash returns the commit's.
func (l Link) Hash() []byte {
	return HashOf(l.Previous, binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, l.Format), uint64(l.FirstSeq)), l.Summary, l.Events)
}

// HashOf is the SHA-256 of some parts, one after the other. An event's digest is that of its salt and its bytes.
func HashOf(parts ...[]byte) []byte {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
	}
	return hash.Sum(nil)
}

// Link returns the commit's.
func (c *Commit) Link() Link {
	return linkOf(c.Commit)
}

// EventSalt returns that of the event with a number. It tells nothing of any other's.
func (c *Commit) EventSalt(seq int64) []byte {
	return saltOf(c.Commit, seq)
}

func linkOf(commit *journalv1.Commit) Link {
	return Link{
		Previous: commit.GetPreviousHash(), Format: commit.GetFormat(), FirstSeq: commit.GetFirstSeq(),
		Summary: HashOf(saltOf(commit, 0), []byte(commit.GetTenant()+"."), commit.GetSummary()), Events: commit.GetEventsHash(),
	}
}

// eventsHash is HashOf the events' digests. Every follower checks it, so it keeps to one hasher.
func eventsHash(commit *journalv1.Commit, events [][]byte) []byte {
	hash, digests := sha256.New(), make([]byte, 0, len(events)*sha256.Size)
	for i, event := range events {
		hash.Reset()
		hash.Write(saltOf(commit, commit.GetFirstSeq()+int64(i)))
		hash.Write(event)
		digests = hash.Sum(digests)
	}
	return HashOf(digests)
}

// saltOf is the SHA-256 of the commit's own salt and an event's number, or 0 for the summary. Every input
// has one length, so none can be extended into another.
func saltOf(commit *journalv1.Commit, number int64) []byte {
	return HashOf(commit.GetSalt(), binary.BigEndian.AppendUint64(nil, uint64(number)))
}
