// Package machine decides what a run does next. It is pure: it is told the time, and returns its
// work as data.
//
//	Fold(event)          the only way that state changes; evaluates nothing
//	Record(result, now)  the events that say how a call ended
//	Advance(now)         the events that start and end whatever can start and end
//	Pending()            the effects that the state waits for
//
// Advance looks at the state alone, so a run can go on from after any commit, in any process.
// Record and Advance fold their events as they make them: a caller that fails to store those must
// drop the state, and fold a new one from the journal.
package machine

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// State is one run. It is not safe for concurrent use.
type State struct {
	definition *workflow.Workflow
	limits     config.Limits

	tenant  string
	id      string
	started *eventv1.RunStarted
	input   lazyValue

	seq       int64
	startTime time.Time
	time      time.Time
	// final is unspecified until the run ends.
	final runv1.RunStatus
	err   *corev1.Error
	usage *corev1.Usage

	root *list
	// open has the steps that have started and not ended, by path.
	open    map[string]*step
	sandbox sandboxUse
}

// New returns the state of a run that has no events yet.
func New(definition *workflow.Workflow, limits config.Limits) *State {
	return &State{
		definition: definition, limits: limits,
		usage: &corev1.Usage{}, root: newList(definition.Steps), open: map[string]*step{},
	}
}

// Start returns a new run's first event.
func (s *State) Start(tenant, id string, started *eventv1.RunStarted, now time.Time) []*eventv1.Event {
	t := s.transition(now)
	s.tenant, s.id = tenant, id
	t.emit(&eventv1.Event{Payload: &eventv1.Event_RunStarted{RunStarted: started}})
	return t.events
}

// Record returns the events that say how an attempt ended, or none if the run has moved past it.
func (s *State) Record(result Result, now time.Time) []*eventv1.Event {
	t := s.transition(now)
	if step := s.open[result.Ticket.GetStep()]; step != nil {
		if c := step.inFlight(result.Ticket.GetCall()); c != nil {
			t.record(c, result)
		}
	}
	return t.events
}

// Advance returns the events that take the run as far as it can go without an effect.
func (s *State) Advance(now time.Time) []*eventv1.Event {
	t := s.transition(now)
	if !event.Final(s.final) && t.advanceList(s.root) {
		t.endRun()
	}
	return t.events
}

// Fold applies the run's next event. After an error the state is of no further use.
func (s *State) Fold(e *eventv1.Event) error {
	if e.GetSeq() != s.seq+1 {
		return fmt.Errorf("the event %d cannot follow the event %d", e.GetSeq(), s.seq)
	}
	if e.GetPayload() == nil {
		return fmt.Errorf("the event %d is a %q, which this build does not know; upgrade runmesh", e.GetSeq(), e.GetType())
	}
	s.seq, s.time = e.GetSeq(), e.GetTime().AsTime()

	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_RunStarted:
		s.tenant, s.id, s.started, s.startTime = e.GetTenant(), e.GetRunId(), payload.RunStarted, s.time
		s.input = lazyValue{json: payload.RunStarted.GetInput().GetText()}
	case *eventv1.Event_RunCompleted:
		s.final = runv1.RunStatus_RUN_STATUS_COMPLETED
	case *eventv1.Event_RunFailed:
		s.final, s.err = runv1.RunStatus_RUN_STATUS_FAILED, payload.RunFailed.GetError()
	default:
		if !s.foldStep(e) {
			return fmt.Errorf("the event %d, a %s of the step %q, does not fit the workflow", e.GetSeq(), e.GetType(), e.GetStep())
		}
	}
	return nil
}

// Summary returns the run without its input, attachments and output.
func (s *State) Summary() *runv1.Run {
	run := &runv1.Run{
		Id: s.id, Workflow: s.definition.Name, Version: s.started.GetVersion(), Digest: s.started.GetDigest(),
		Status: runv1.RunStatus_RUN_STATUS_RUNNING, Error: s.err, Usage: proto.CloneOf(s.usage), LastSeq: s.seq,
		CreateTime: timestamppb.New(s.startTime), UpdateTime: timestamppb.New(s.time),
	}
	inFlight := false
	for c := range s.calls() {
		if c.inFlight() {
			inFlight = true
		} else if c.retryTime.After(s.time) {
			run.WaitingOn = append(run.WaitingOn, &runv1.Wait{Kind: "timer", Step: c.step.path, EndTime: timestamppb.New(c.retryTime)})
		}
	}
	switch {
	case event.Final(s.final):
		run.Status, run.EndTime = s.final, run.GetUpdateTime()
	case len(s.root.steps) == 0:
		run.Status = runv1.RunStatus_RUN_STATUS_PENDING
	case !inFlight && len(run.GetWaitingOn()) > 0:
		run.Status = runv1.RunStatus_RUN_STATUS_WAITING
	}
	return run
}

// lazyValue is JSON that is decoded when an expression first reads it.
type lazyValue struct {
	json  string
	value expr.Value
}

func (l *lazyValue) get() expr.Value {
	if l.value == nil {
		l.value = expr.FromJSON(l.json)
	}
	return l.value
}
