package roster

import (
	"strings"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// shownEntries is how much of its transcript a step's state has.
const shownEntries = 200

// step is a step as the events so far leave it.
type step struct {
	*historyv1.StepState
	said transcript
}

// Steps is List for the run's steps.
func (r Run) Steps(afterSeq int64, size int) (page []*historyv1.StepState, next int64, err error) {
	var steps []*step
	open, more := map[string]*step{}, false
	for e, err := range r.Events(afterSeq) {
		if err != nil {
			return nil, 0, err
		}
		if e.GetStepStarted().GetAttempt() == 1 || e.GetStepSkipped() != nil {
			if more = len(steps) == size; !more {
				begun := &step{&historyv1.StepState{Path: e.GetStep(), StartSeq: e.GetSeq()}, transcript{query: Query{Size: shownEntries}, uses: map[string]*agentv1.ToolUse{}}}
				steps, open[e.GetStep()] = append(steps, begun), begun
			}
		}
		countUsage(open, e)
		if s := open[e.GetStep()]; s != nil {
			if s.fold(r.Redactor.Event(e)); s.GetEndSeq() > 0 {
				delete(open, e.GetStep())
			}
		}
		if more && len(open) == 0 {
			break
		}
	}
	bytes := 0
	for _, s := range steps {
		if more = more || bytes >= pageBytes; bytes >= pageBytes {
			break
		}
		s.Transcript, s.MoreTranscript = s.said.Entries, s.said.More
		page, bytes = append(page, s.StepState), bytes+proto.Size(s.StepState)
	}
	if more {
		next = page[len(page)-1].GetStartSeq()
	}
	return page, next, nil
}

// countUsage counts what a call consumed toward its step and the steps around that.
func countUsage(open map[string]*step, e *eventv1.Event) {
	consumed := event.Usage(e)
	for path := e.GetStep(); consumed != nil && path != ""; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
		if s := open[path]; s != nil {
			s.Usage = event.Sum(s.GetUsage(), consumed)
		}
	}
}

func (s *step) fold(e *eventv1.Event) {
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_StepStarted:
		s.Status, s.Kind, s.Attempt = historyv1.StepStatus_STEP_STATUS_RUNNING, payload.StepStarted.GetKind(), payload.StepStarted.GetAttempt()
		s.said.Page, s.said.bytes = Page{}, 0
	case *eventv1.Event_StepRetrying:
		s.Error = payload.StepRetrying.GetError()
	case *eventv1.Event_StepCompleted:
		s.Status, s.Output, s.Error = historyv1.StepStatus_STEP_STATUS_COMPLETED, payload.StepCompleted.GetOutput(), nil
	case *eventv1.Event_StepFailed:
		s.Status, s.Error = historyv1.StepStatus_STEP_STATUS_FAILED, payload.StepFailed.GetError()
	case *eventv1.Event_StepSkipped:
		s.Status, s.Kind = historyv1.StepStatus_STEP_STATUS_SKIPPED, payload.StepSkipped.GetKind()
	case *eventv1.Event_StepCancelled:
		s.Status = historyv1.StepStatus_STEP_STATUS_CANCELLED
	default:
		if e.GetAgent() == s.GetPath() {
			s.said.fold(e)
		}
	}
	if s.GetStatus() != historyv1.StepStatus_STEP_STATUS_RUNNING {
		s.EndSeq = e.GetSeq()
	}
}
