// Package roster tells the state of a run's steps and agents, and the agents' health and transcripts,
// from its events alone. It keeps only those of one page, and stops reading once they have ended.
package roster

import (
	"iter"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/redact"
)

// pageBytes is the size past which a page takes no more, and past which an entry is a reference. So
// a page stays under the 4 MiB that gRPC clients accept by default.
const pageBytes = 1 << 20

// Run is a run as it is at one moment.
type Run struct {
	// Events yields those after a number, in order. An error is its last value.
	Events   func(afterSeq int64) iter.Seq2[*eventv1.Event, error]
	Redactor *redact.Redactor
	Paused   bool
	Now      time.Time
}

// List returns at most size of the agents that began after an event. The next page is the one after
// the event next, which is 0 on the last.
func (r Run) List(afterSeq int64, size int) (page []*agentv1.Agent, next int64, err error) {
	var agents []*agent
	open, more := roll{}, false
	for e, err := range r.Events(afterSeq) {
		if err != nil {
			return nil, 0, err
		}
		if a := r.take(e); a != nil {
			if more = len(agents) == size; !more {
				agents, open[a.GetId()] = append(agents, a), a
			}
		}
		if open.fold(e); more && len(open) == 0 {
			break
		}
	}
	bytes := 0
	for _, a := range agents {
		if bytes >= pageBytes {
			more = true
			break
		}
		page = append(page, a.report(r))
		bytes += proto.Size(a.Agent)
	}
	if more {
		next = page[len(page)-1].GetStartSeq()
	}
	return page, next, nil
}

// take redacts an event, and returns the agent that begins with it, or nil. No rule can hide an agent's name.
func (r Run) take(e *eventv1.Event) *agent {
	begun := begunBy(e)
	r.Redactor.Event(e)
	return begun
}

// roll has, by id, the agents that are followed and that later events may be about.
type roll map[string]*agent

func (open roll) fold(e *eventv1.Event) {
	id := subjectOf(e)
	if consumed := event.Usage(e); consumed != nil {
		// A sub-agent's id starts with its parent's, so the agents between need not be followed.
		for above := id; above != ""; above = above[:max(strings.LastIndexByte(above, '/'), 0)] {
			if a := open[above]; a != nil {
				a.consume(consumed)
			}
		}
	}
	if a := open[id]; a != nil {
		if a.fold(e); a.closed {
			delete(open, id)
		}
	}
}

// subjectOf returns the id of the agent that an event is about. A step's events are about its own agent.
func subjectOf(e *eventv1.Event) string {
	if id := e.GetAgent(); id != "" {
		return id
	}
	return e.GetStep()
}
