package direct

import (
	"bytes"
	"cmp"
	"math"
	"sort"
	"sync"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
)

const (
	keptOutput = 1 << 20
	// pieceCost is what a piece takes beside its bytes, which counts for a process that writes byte by byte.
	pieceCost = 64
)

// output is the latest of what a process has written to its two streams, in order. What a caller in
// the foreground has not taken is never dropped: the process waits for room instead.
type output struct {
	mu     sync.Mutex
	pieces []piece
	cost   int
	end    int64
	// more is closed and replaced at each write.
	more chan struct{}

	// taken is the offset up to which pieces may be dropped.
	taken int64
	// ending is why the process may wait no longer.
	ending error
	// cut is set once a write has failed, so that no later one follows a gap.
	cut bool
	// room wakes the writers when taken or ending changes.
	room sync.Cond
}

type piece struct {
	data   []byte
	stderr bool
	// end is the offset after it.
	end int64
}

func newOutput(foreground bool) *output {
	o := &output{more: make(chan struct{})}
	if o.room.L = &o.mu; !foreground {
		o.taken = math.MaxInt64
	}
	return o
}

// stream is standard output or standard error.
type stream struct {
	*output
	stderr bool
}

func (s stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.full() && s.ending == nil {
		s.room.Wait()
	}
	if s.cut = s.cut || s.full(); s.cut {
		return 0, s.ending
	}
	s.end += int64(len(data))
	s.pieces, s.cost = append(s.pieces, piece{bytes.Clone(data), s.stderr, s.end}), s.cost+len(data)+pieceCost
	s.trim()
	close(s.more)
	s.more = make(chan struct{})
	return len(data), nil
}

func (o *output) full() bool {
	return o.cost > keptOutput && o.pieces[0].end > o.taken
}

func (o *output) trim() {
	for o.cost > keptOutput && len(o.pieces) > 1 && !o.full() {
		o.cost -= len(o.pieces[0].data) + pieceCost
		o.pieces[0], o.pieces = piece{}, o.pieces[1:]
	}
}

// take says that the caller in the foreground has all up to an offset.
func (o *output) take(offset int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.taken = offset
	o.trim()
	o.room.Broadcast()
}

// stopWaiting has a write that finds no room fail with a cause.
func (o *output) stopWaiting(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ending = cmp.Or(o.ending, cause)
	o.room.Broadcast()
}

func (o *output) length() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.end
}

// from returns the events after an offset, and a channel that is closed when there are more.
func (o *output) from(offset int64) (events []*sandboxv1.ProcessEvent, more <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	first := sort.Search(len(o.pieces), func(i int) bool { return o.pieces[i].end > offset })
	for _, p := range o.pieces[first:] {
		if start := p.end - int64(len(p.data)); start > offset {
			events = append(events, &sandboxv1.ProcessEvent{Kind: &sandboxv1.ProcessEvent_Skipped{Skipped: start - offset}, Offset: start})
		} else {
			p.data = p.data[offset-start:]
		}
		events, offset = append(events, p.event()), p.end
	}
	return events, o.more
}

func (p piece) event() *sandboxv1.ProcessEvent {
	if p.stderr {
		return &sandboxv1.ProcessEvent{Kind: &sandboxv1.ProcessEvent_Stderr{Stderr: p.data}, Offset: p.end}
	}
	return &sandboxv1.ProcessEvent{Kind: &sandboxv1.ProcessEvent_Stdout{Stdout: p.data}, Offset: p.end}
}
