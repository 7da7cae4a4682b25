package direct

import (
	"bytes"
	"sort"
	"sync"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
)

const (
	keptOutput = 1 << 20
	// pieceCost is what a piece takes beside its bytes, which counts for a process that writes byte by byte.
	pieceCost = 64
)

// output is the latest of what a process has written to its two streams, in order.
type output struct {
	// writing keeps the order for sink, which is nil for a process in the background.
	writing sync.Mutex
	sink    Sink

	mu     sync.Mutex
	pieces []piece
	cost   int
	end    int64
	// more is closed and replaced at each write.
	more chan struct{}
}

type piece struct {
	data   []byte
	stderr bool
	// end is the offset after it.
	end int64
}

func newOutput(sink Sink) *output {
	return &output{sink: sink, more: make(chan struct{})}
}

// stream is standard output or standard error.
type stream struct {
	*output
	stderr bool
}

// sinkError is a sink that wants no more.
type sinkError struct{ error }

func (s stream) Write(data []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if added := s.add(bytes.Clone(data), s.stderr); s.sink != nil {
		if err := s.sink(added.event()); err != nil {
			return 0, sinkError{err}
		}
	}
	return len(data), nil
}

func (o *output) add(data []byte, stderr bool) piece {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.end += int64(len(data))
	added := piece{data, stderr, o.end}
	o.pieces, o.cost = append(o.pieces, added), o.cost+len(data)+pieceCost
	for o.cost > keptOutput && len(o.pieces) > 1 {
		o.cost -= len(o.pieces[0].data) + pieceCost
		o.pieces[0], o.pieces = piece{}, o.pieces[1:]
	}
	close(o.more)
	o.more = make(chan struct{})
	return added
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
