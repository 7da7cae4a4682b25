package client

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"sync"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/apijson"
)

// Recorder keeps the events of the watches that have it in their [WatchOptions].
type Recorder interface {
	// Record takes an event, which it must not change.
	Record(event *eventv1.Event) error
	// Flush writes out what Record has held back. Each watch calls it once, as it closes.
	Flush() error
}

func record(recorders []Recorder, event *eventv1.Event) error {
	for _, recorder := range recorders {
		if err := recorder.Record(event); err != nil {
			return fmt.Errorf("record %s of run %s: %w", event.GetType(), event.GetRunId(), err)
		}
	}
	return nil
}

// JSONLinesRecorder writes each event as one line, in the JSON of the REST API. Several watches may
// share one.
type JSONLinesRecorder struct {
	mu  sync.Mutex
	out *bufio.Writer
}

// NewJSONLinesRecorder returns a recorder that buffers its writes to w, and never closes it.
func NewJSONLinesRecorder(w io.Writer) *JSONLinesRecorder {
	return &JSONLinesRecorder{out: bufio.NewWriter(w)}
}

// Record adds an event's line.
func (r *JSONLinesRecorder) Record(event *eventv1.Event) error {
	line, err := apijson.Marshal(event)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err = r.out.Write(append(line, '\n'))
	return err
}

// Flush writes the lines that are buffered. Once a write has failed, it always returns that error.
func (r *JSONLinesRecorder) Flush() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.out.Flush()
}

// MemoryRecorder keeps events in memory, with no bound. Its zero value is ready, and several watches
// may share one.
type MemoryRecorder struct {
	mu     sync.Mutex
	events []*eventv1.Event
}

// Record keeps an event.
func (r *MemoryRecorder) Record(event *eventv1.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
	return nil
}

// Flush has nothing to do.
func (*MemoryRecorder) Flush() error { return nil }

// Events returns those so far, oldest first.
func (r *MemoryRecorder) Events() []*eventv1.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}
