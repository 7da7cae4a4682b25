package recording

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// The kinds of deed.
const (
	ofCall = "call"
	ofTell = "tell"
	ofAsk  = "ask"
	ofWait = "wait"
	ofEmit = "emit"
	ofStep = "step"
	ofEnd  = "end"
)

var deedKinds = []string{ofCall, ofTell, ofAsk, ofWait, ofEmit, ofStep}

// deed is something that a workflow did. One of its first fields is set.
type deed struct {
	// Call is a call's id, and Ask that of the call or the step that asks a person. Tell is an
	// agent's id, and the others are steps' paths.
	Call string `json:"call,omitempty"`
	Ask  string `json:"ask,omitempty"`
	Tell string `json:"tell,omitempty"`
	Wait string `json:"wait,omitempty"`
	Emit string `json:"emit,omitempty"`
	Step string `json:"step,omitempty"`

	request
	Type      string          `json:"type,omitempty"`
	Text      string          `json:"text,omitempty"`
	Approvers []string        `json:"approvers,omitempty"`
	For       json.RawMessage `json:"for,omitempty"`
	Payload   json.RawMessage `json:"payload,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
	Error     *failure        `json:"error,omitempty"`
	// Status is last, so that a file which is cut short anywhere lacks that of its end.
	Status string `json:"status,omitempty"`
}

// scribe tells the deeds in a run's events.
type scribe struct {
	state    *machine.State
	redactor *redact.Redactor
	// mask hides in the JSON of a deed what its redacted twin does.
	mask func(whole, shown string) string
	// prompts has each agent's latest, and open the ids of the calls that have been told and have not ended.
	prompts map[string]*gatewayv1.Prompt
	open    map[string]bool
}

func newScribe(definition *workflow.Workflow, limits config.Limits, rules *corev1.Redaction, mask func(whole, shown string) string) *scribe {
	return &scribe{machine.New(definition, limits), redact.New(rules), mask, map[string]*gatewayv1.Prompt{}, map[string]bool{}}
}

// take folds the run's next event, and returns its deed, or nil.
func (s *scribe) take(e *eventv1.Event) (*entry, error) {
	if err := s.state.Fold(e); err != nil {
		return nil, err
	}
	var call machine.Call
	id, starts := e.GetCall().GetId(), e.GetModelStarted() != nil || e.GetSandboxCommandStarted() != nil || event.Tool(e) != nil
	switch {
	case starts && (s.open[id] || e.GetRemark() > 0):
		return nil, nil
	case starts:
		call, _ = s.state.Request(e)
		s.open[id] = true
		defer s.remember(e, call)
	case event.EndsCall(e):
		delete(s.open, id)
	}
	whole := s.deedOf(e, call, nil)
	if whole == nil {
		return nil, nil
	}
	text := jsontext.Of(whole)
	if s.redactor != nil {
		text = s.mask(text, jsontext.Of(s.deedOf(s.redactor.Event(proto.CloneOf(e)), call, s.redactor)))
	}
	if e.GetStep() == "" {
		return &entry{kind: ofEnd, text: jsontext.Object(jsontext.Member{Key: ofEnd, Value: text})}, nil
	}
	return entryOf(text)
}

func (s *scribe) remember(e *eventv1.Event, call machine.Call) {
	if call.Model != nil && e.GetModelStarted().GetSummarizes() == 0 {
		s.prompts[e.GetAgent()] = call.Model.GetPrompt()
	}
}

// deedOf takes the request of the call that the event starts, if it starts one, and the redactor for that.
func (s *scribe) deedOf(e *eventv1.Event, call machine.Call, redactor *redact.Redactor) *deed {
	path := e.GetStep()
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_ModelStarted:
		if payload.ModelStarted.GetSummarizes() > 0 {
			return &deed{Call: e.GetCall().GetId(), request: summaryRequest(call.Model)}
		}
		return &deed{Call: e.GetCall().GetId(), request: modelRequest(call.Model, s.prompts[e.GetAgent()], path, redactor)}
	case *eventv1.Event_SandboxCommandStarted:
		return &deed{Call: e.GetCall().GetId(), request: commandRequest(payload.SandboxCommandStarted, call)}
	case *eventv1.Event_ToolStarted, *eventv1.Event_ToolQueued:
		return &deed{Call: e.GetCall().GetId(), request: toolRequest(event.Tool(e), call)}
	case *eventv1.Event_ApprovalRequested:
		asked := payload.ApprovalRequested
		return &deed{Ask: asker(e), Type: asked.GetKind(), Text: asked.GetMessage(), Payload: raw(asked.GetPayload()), Approvers: asked.GetApprovers()}
	case *eventv1.Event_AgentMessage:
		// A runtime has no model calls that would show what it is told.
		if said := payload.AgentMessage.GetMessage(); e.GetRemark() == 0 && s.state.HasRuntime(e.GetAgent()) {
			return &deed{Tell: e.GetAgent(), request: request{Messages: []message{messageOf(said)}}}
		}
	case *eventv1.Event_StepStarted:
		if kind := payload.StepStarted.GetKind(); kind == "sleep" || kind == "wait" {
			return &deed{Wait: path, For: raw(payload.StepStarted.GetInput())}
		}
	case *eventv1.Event_Custom:
		return &deed{Emit: path, Type: e.GetType(), Payload: raw(payload.Custom.GetPayload())}
	case *eventv1.Event_LogWritten:
		return &deed{Emit: path, Type: "log." + payload.LogWritten.GetLevel(), Text: payload.LogWritten.GetText()}
	case *eventv1.Event_RunMetadata:
		return &deed{Emit: path, Type: "metadata", Payload: raw(payload.RunMetadata.GetChanges())}
	default:
		return endOf(e)
	}
	return nil
}

// endOf returns the deed of an event that ends a step or the run, or nil.
func endOf(e *eventv1.Event) *deed {
	domain, status, _ := strings.Cut(e.GetType(), ".")
	if domain != "step" && domain != "run" || !slices.Contains([]string{"completed", "failed", "skipped", "cancelled"}, status) {
		return nil
	}
	return &deed{
		Step: e.GetStep(), Status: status, Output: raw(cmp.Or(e.GetStepCompleted().GetOutput(), e.GetRunCompleted().GetOutput())),
		Error: failureOf(cmp.Or(e.GetStepFailed().GetError(), e.GetRunFailed().GetError())),
	}
}
