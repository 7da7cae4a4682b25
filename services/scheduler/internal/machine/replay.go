package machine

import (
	"cmp"
	"strings"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
)

// ResultAt is the inverse of Record. It returns the result that an event of a history, with those
// around it, was made from, and false for one that does not end an attempt or that cancels it.
func ResultAt(history []*eventv1.Event, i int) (result Result, ends bool) {
	e, next := history[i], &eventv1.Event{}
	if i+1 < len(history) {
		next = history[i+1]
	}
	switch failure := event.Failure(e); {
	case e.GetModelCompleted() != nil:
		completed := e.GetModelCompleted()
		result.Completion = &gatewayv1.Completion{Message: answerIn(next), FinishReason: completed.GetFinishReason()}
		result.Record = &modelv1.CallRecord{
			Provider: completed.GetProvider(), Route: completed.GetRoute(), Prompt: completed.GetPrompt(), Completion: completed.GetCompletion(),
		}
	case e.GetToolCompleted().GetOutcome() == eventv1.Outcome_OUTCOME_TOOL_ERROR:
		result.Exit = exitIn(e.GetToolCompleted().GetResult())
	case e.GetToolCompleted() != nil:
		result.Value, result.Attachments = e.GetToolCompleted().GetResult(), e.GetToolCompleted().GetAttachments()
	case e.GetSandboxCommandCompleted() != nil:
		result = commandResult(e.GetSandboxCommandCompleted(), next)
	case failure == nil || failure.GetOutcome() == eventv1.Outcome_OUTCOME_CANCELLED:
		return result, false
	case failure.GetError().GetCode() != string(fault.Interrupted):
		result.Failure = &effectv1.Failure{
			Error: failure.GetError(), Deferred: failure.GetDeferred(), Transient: failure.GetRetryTime() != nil && !failure.GetDeferred(),
			ToolError: failure.GetOutcome() == eventv1.Outcome_OUTCOME_TOOL_ERROR,
		}
	}
	result.Ticket, result.Usage = &effectv1.Ticket{Step: e.GetStep(), Call: e.GetCall()}, event.Usage(e)
	if before := history[i-1]; before.GetCall().GetId() == e.GetCall().GetId() {
		result.Checkpoint = before.GetSandboxCheckpointed()
	}
	return result, true
}

// answerIn takes the event after a model.completed, which has the answer or the summary that was made of it.
func answerIn(next *eventv1.Event) *modelv1.Message {
	if message := next.GetAgentMessage().GetMessage(); message != nil {
		return message
	}
	var summary string
	for _, passage := range next.GetAgentCompacted().GetPassages() {
		summary = cmp.Or(strings.TrimPrefix(textOf(passage.GetMessage()), summaryHeading), summary)
	}
	return textMessage(modelv1.Role_ROLE_ASSISTANT, summary)
}

func exitIn(output *corev1.Json) *brokerv1.Exit {
	said := decoded[commandOutput](output.GetText())
	exit := &brokerv1.Exit{Code: said.ExitCode, Stdout: []byte(said.Stdout), Stderr: []byte(said.Stderr)}
	for _, file := range said.Attachments {
		exit.Attachments = append(exit.Attachments, &corev1.File{Id: file.ID, Name: file.Name, MimeType: file.MimeType, Size: file.Size})
	}
	return exit
}

// commandResult finds what a command wrote in its step's next event. Of one that failed, only what
// the error quotes is kept.
func commandResult(completed *eventv1.CommandCompleted, next *eventv1.Event) Result {
	if completed.GetResult() != nil {
		return Result{Exit: &brokerv1.Exit{Code: completed.GetExitCode(), Attachments: completed.GetAttachments(), Result: completed.GetResult()}}
	}
	if output := cmp.Or(next.GetStepCompleted().GetOutput(), next.GetApprovalRequested().GetPayload()); output != nil {
		return Result{Exit: exitIn(output)}
	}
	err := cmp.Or(next.GetStepFailed().GetError(), next.GetStepRetrying().GetError())
	if err.GetCode() != string(fault.ExitStatus) {
		return Result{Failure: &effectv1.Failure{Error: err}}
	}
	_, said, _ := strings.Cut(err.GetMessage(), ": ")
	return Result{Exit: &brokerv1.Exit{Code: completed.GetExitCode(), Stderr: []byte(said), Attachments: completed.GetAttachments()}}
}

// Request returns that of the open call which an event is about, and false if the machine serves the
// call itself. A child run's has only its ticket.
func (s *State) Request(e *eventv1.Event) (Call, bool) {
	st := s.open[e.GetStep()]
	if st == nil {
		return Call{}, false
	}
	switch c := st.call(e.GetCall().GetId()); {
	case c == nil || c.local() || c.tool == nil && event.Tool(c.start) != nil:
		return Call{}, false
	case c.child() != "":
		return Call{Ticket: ticketOf(c.start)}, true
	default:
		return s.request(c), true
	}
}

// Awaits reports whether an attempt is in flight, and its result is to come from outside the machine.
func (s *State) Awaits(ticket *effectv1.Ticket) bool {
	c := s.callOf(ticket, inFlight)
	return c != nil && !c.local()
}

// HasRuntime reports whether the running agent with an id has one.
func (s *State) HasRuntime(id string) bool {
	path, _, _ := strings.Cut(id, "/")
	st := s.open[path]
	return st != nil && st.agents()[id] != nil && st.agents()[id].definition.Runtime != nil
}

// Refused returns the events that come of an input which is refused. They are all that moves a paused run by itself.
func (s *State) Refused(now time.Time) []*eventv1.Event {
	if !s.paused {
		return nil
	}
	return s.settled(now).events
}
