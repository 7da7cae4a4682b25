package journal

import (
	"cmp"
	"context"
	"iter"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// trailsKept is how many runs' trails a Scanner remembers.
const trailsKept = 16

// Scanner reads runs of any length a commit at a time, where Read holds all their commits at once.
// It is safe for concurrent use.
type Scanner struct {
	journal *Journal
	// trails has where the commits of a run are, by its origin. Commits point only backward, so without
	// this each page of a listing would walk the run again.
	trails *lru.Cache[uint64, []waymark]
}

type waymark struct {
	sequence uint64
	lastSeq  int64
}

// Scanner returns a new one.
func (j *Journal) Scanner() *Scanner {
	trails, _ := lru.New[uint64, []waymark](trailsKept)
	return &Scanner{j, trails}
}

// Scan yields a run's events after afterSeq and up to tail, in order. An error is its last value.
func (s *Scanner) Scan(ctx context.Context, tail *Commit, afterSeq int64) iter.Seq2[*eventv1.Event, error] {
	return func(yield func(*eventv1.Event, error) bool) {
		if err := s.scan(ctx, tail, afterSeq, func(e *eventv1.Event) bool { return yield(e, nil) }); err != nil {
			yield(nil, s.journal.unlessDeleted(ctx, tail, err))
		}
	}
}

// Commits yields a run's commits up to tail, in order. An error is its last value.
func (s *Scanner) Commits(ctx context.Context, tail *Commit) iter.Seq2[*Commit, error] {
	return func(yield func(*Commit, error) bool) {
		trail, err := s.trail(ctx, tail)
		for i := 0; err == nil && i < len(trail); i++ {
			var commit *Commit
			if commit, err = s.journal.At(ctx, trail[i].sequence); err == nil && !yield(commit, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, s.journal.unlessDeleted(ctx, tail, err))
		}
	}
}

func (s *Scanner) scan(ctx context.Context, tail *Commit, afterSeq int64, yield func(*eventv1.Event) bool) error {
	trail, err := s.trail(ctx, tail)
	if err != nil {
		return err
	}
	for _, mark := range trail[endingBy(trail, afterSeq):] {
		commit, err := s.journal.At(ctx, mark.sequence)
		if err != nil {
			return err
		}
		events, err := s.journal.Events(ctx, commit)
		if err != nil {
			return err
		}
		for _, e := range events {
			if e.GetSeq() > afterSeq && !yield(e) {
				return nil
			}
		}
	}
	return nil
}

// trail returns a mark for each of a run's commits up to tail, oldest first.
func (s *Scanner) trail(ctx context.Context, tail *Commit) ([]waymark, error) {
	known, _ := s.trails.Get(tail.OriginSequence())
	var knownSeq int64
	if len(known) > 0 {
		knownSeq = known[len(known)-1].lastSeq
	}
	if tail.LastSeq() <= knownSeq {
		return known[:endingBy(known, tail.LastSeq())], nil
	}
	var newer []waymark
	if err := s.journal.walkBack(ctx, tail, knownSeq, func(c *Commit) { newer = append(newer, waymark{c.Sequence, c.LastSeq()}) }); err != nil {
		return nil, err
	}
	slices.Reverse(newer)
	trail := slices.Concat(known, newer)
	s.trails.Add(tail.OriginSequence(), trail)
	return trail, nil
}

// endingBy counts the commits that have no event after seq.
func endingBy(trail []waymark, seq int64) int {
	count, found := slices.BinarySearchFunc(trail, seq, func(mark waymark, seq int64) int { return cmp.Compare(mark.lastSeq, seq) })
	if found {
		count++
	}
	return count
}

// CommitsBy counts those of a run's commits up to tail that have begun by the event with a number.
func (s *Scanner) CommitsBy(ctx context.Context, tail *Commit, seq int64) (int, error) {
	trail, err := s.trail(ctx, tail)
	if err != nil {
		return 0, s.journal.unlessDeleted(ctx, tail, err)
	}
	return endingBy(trail, seq-1) + 1, nil
}
