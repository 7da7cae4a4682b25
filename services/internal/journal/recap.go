package journal

import (
	"context"
	"sync"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
)

// A read from NATS costs far more than the folding of a commit. So every recapEvery commits, one
// carries a copy of those since the last that did, and a long run is loaded in few reads.
const (
	recapEvery = 32
	// recapBytes bounds a recap before it is compressed, so that its commit fits in a message.
	recapBytes = 512 << 10
)

// The options are constant and valid.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(recapBytes))
		return encoder
	})
	expander = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*recapBytes))
		return decoder
	})
)

// trace is the bytes of commits that a writer has stored one after the other, newest first. It
// saves reading them back for a recap, and is never changed.
type trace struct {
	data   []byte
	before *trace
	// size counts those before it too.
	size int
}

// and returns the trace with one more commit, or of that alone if a recap could not hold them all.
func (t *trace) and(data []byte) *trace {
	if t == nil || t.size+len(data) > recapBytes {
		return &trace{data: data, size: len(data)}
	}
	return &trace{data, t, t.size + len(data)}
}

// link gives a commit its recap or its shortcuts, and returns the trace that it continues.
func (j *Journal) link(ctx context.Context, commit *journalv1.Commit, tail *Commit) (*trace, error) {
	switch {
	case tail == nil:
		return nil, nil
	case commit.GetNumber()%recapEvery == 0:
		return nil, j.recap(ctx, commit, tail.trace)
	case tail.GetNumber()%recapEvery == 0:
		setShortcuts(commit, tail.Sequence, nil)
	default:
		setShortcuts(commit, tail.Sequence, tail.Commit)
	}
	return tail.trace, nil
}

// recap copies the commits before one, back to the last that has a recap itself.
func (j *Journal) recap(ctx context.Context, commit *journalv1.Commit, known *trace) error {
	recap, size := &journalv1.Recap{}, 0
	for sequence := commit.GetPrevious(); sequence != 0; known = known.before {
		if known == nil {
			data, err := j.get(ctx, sequence)
			if err != nil {
				return err
			}
			known = &trace{data: data}
		}
		earlier := &journalv1.Commit{}
		if size += len(known.data); size > recapBytes || proto.Unmarshal(known.data, earlier) != nil {
			break
		} else if earlier.GetNumber()%recapEvery == 0 {
			setShortcuts(commit, sequence, earlier)
			break
		}
		recap.Commits, sequence = append(recap.Commits, known.data), earlier.GetPrevious()
	}
	data, err := proto.Marshal(recap)
	commit.Recap = compressor().EncodeAll(data, nil)
	return err
}

// setShortcuts leads to the commit at a sequence and, if that is given, on to where it leads.
func setShortcuts(commit *journalv1.Commit, sequence uint64, there *journalv1.Commit) {
	further := there.GetShortcuts()[:min(len(there.GetShortcuts()), recapEvery-1)]
	if commit.Shortcuts = append([]uint64{commit.GetPrevious() - sequence}, further...); len(further) > 0 {
		commit.Shortcuts[1] += sequence - there.GetPrevious()
	}
}

// rewinder finds the commits before one, in order.
type rewinder struct {
	journal *Journal
	// copies are what is left of a recap, and guide is the latest commit that came from the stream.
	copies  [][]byte
	guide   *Commit
	fetched map[uint64][]byte
}

// before returns the commit before the last that it returned. So many more events are wanted.
func (r *rewinder) before(ctx context.Context, commit *Commit, events int64) (previous *Commit, err error) {
	sequence := commit.GetPrevious()
	if commit == r.guide {
		r.copies = commit.recapped()
	}
	if len(r.copies) > 0 {
		defer func() { r.copies = r.copies[1:] }()
		return Decode(sequence, r.copies[0])
	}
	if r.fetched[sequence] == nil {
		if err := r.fetch(ctx, sequence, events); err != nil {
			return nil, err
		}
	}
	r.guide, err = Decode(sequence, r.fetched[sequence])
	return r.guide, err
}

// fetch reads a commit and, at the same time, those that the guide leads to beyond it.
func (r *rewinder) fetch(ctx context.Context, sequence uint64, events int64) error {
	if len(r.guide.GetRecap()) > 0 {
		events /= recapEvery
	}
	wanted, at := []uint64{sequence}, r.guide.GetPrevious()
	for _, distance := range r.guide.GetShortcuts() {
		// A commit seldom has fewer than two events.
		if at -= distance; at < sequence && int64(len(wanted)) < events/2 {
			wanted = append(wanted, at)
		}
	}
	var further sync.WaitGroup
	read := make([][]byte, len(wanted))
	for i := 1; i < len(wanted); i++ {
		// One that fails here is read again when its turn comes.
		further.Go(func() { read[i], _ = r.journal.get(ctx, wanted[i]) })
	}
	var err error
	read[0], err = r.journal.get(ctx, sequence)
	further.Wait()
	r.fetched = make(map[uint64][]byte, len(wanted))
	for i, data := range read {
		r.fetched[wanted[i]] = data
	}
	return err
}

// recapped returns the copies that a commit has, newest first. A damaged recap is as good as none.
func (c *Commit) recapped() [][]byte {
	if len(c.GetRecap()) == 0 {
		return nil
	}
	recap := &journalv1.Recap{}
	if data, err := expander().DecodeAll(c.GetRecap(), nil); err != nil || proto.Unmarshal(data, recap) != nil {
		return nil
	}
	return recap.GetCommits()
}
