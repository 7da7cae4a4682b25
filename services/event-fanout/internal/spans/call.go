package spans

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/node"
)

const succeeded = "succeeded"

// schedulersTools are the built-in ones that no other service takes part in.
var schedulersTools = []string{"delegate", "ask_user", "send_message", "read_messages", "report_status"}

// finishReasons are in the convention's words.
var finishReasons = map[modelv1.FinishReason]string{
	modelv1.FinishReason_FINISH_REASON_END:        "stop",
	modelv1.FinishReason_FINISH_REASON_TOOL_CALLS: "tool_call",
	modelv1.FinishReason_FINISH_REASON_LENGTH:     "length",
	modelv1.FinishReason_FINISH_REASON_REFUSAL:    "content_filter",
}

// foldCall gives each attempt a span.
func (r *Run) foldCall(e *eventv1.Event) {
	k := callKey(e.GetCall().GetId())
	switch e.GetPayload().(type) {
	case *eventv1.Event_ModelStarted:
		r.beginModel(e)
	case *eventv1.Event_ToolQueued:
		r.wait(callWait(e), e, r.beginTool(e), "worker", attribute.String("runmesh.queue", e.GetToolQueued().GetQueue()))
	case *eventv1.Event_ToolStarted:
		s := r.open[k]
		if s == nil {
			s = r.beginTool(e)
		}
		s.set(attribute.String("runmesh.worker", e.GetToolStarted().GetWorker()))
	case *eventv1.Event_SandboxCommandStarted:
		r.beginCall(e, "command", node.SandboxBroker)
	case *eventv1.Event_ModelCompleted:
		if s := r.end(k, e); s != nil {
			r.endModel(s, e)
		}
	case *eventv1.Event_ToolCompleted:
		if s := r.end(k, e); s != nil {
			r.endTool(s, e)
		}
	case *eventv1.Event_SandboxCommandCompleted:
		if s := r.end(k, e); s != nil {
			r.endCommand(s, e.GetSandboxCommandCompleted())
		}
	case *eventv1.Event_ModelFailed, *eventv1.Event_ToolFailed, *eventv1.Event_SandboxCommandFailed:
		r.failCall(e)
	}
}

func (r *Run) beginCall(e *eventv1.Event, name, service string) *Span {
	s := r.begin(callKey(e.GetCall().GetId()), e, r.around(e), bytesOf(event.SpanID(e)), name)
	s.Service = service
	s.set(attribute.String("runmesh.call.id", e.GetCall().GetId()), attribute.Int("runmesh.attempt", int(e.GetCall().GetAttempt())))
	return s
}

func (r *Run) beginModel(e *eventv1.Event) {
	_, model := r.split(e.GetModelStarted().GetModel())
	s := r.beginCall(e, "chat "+model, node.ModelGateway)
	s.Kind = tracepb.Span_SPAN_KIND_CLIENT
	s.set(semconv.GenAIOperationNameChat, semconv.GenAIRequestModel(model), conversationOf(e))
	if e.GetModelStarted().GetSummarizes() > 0 {
		s.set(attribute.String("runmesh.call.purpose", "summary"))
	} else {
		s.set(semconv.GenAIInputMessagesKey.String(list(r.talkOf(e).unanswered...)))
	}
}

func (r *Run) endModel(s *Span, e *eventv1.Event) {
	completed, t := e.GetModelCompleted(), r.talkOf(e)
	provider, model := r.split(completed.GetModel())
	r.conclude(s, succeeded, nil)
	s.used(completed.GetUsage())
	s.set(semconv.GenAIProviderNameKey.String(provider), semconv.GenAIResponseModel(model), routeOf(completed.GetRoute()))
	reason := finishReasons[completed.GetFinishReason()]
	if reason != "" {
		s.set(semconv.GenAIResponseFinishReasons(reason))
	}
	t.provider, t.finish = cmp.Or(provider, t.provider), reason
	t.answering, t.answerSeq = s, e.GetSeq()+1
}

func (r *Run) beginTool(e *eventv1.Event) *Span {
	tool, service := event.Tool(e), node.SandboxBroker
	switch {
	case tool.GetQueue() != "":
		service = Worker
	case tool.GetChildRunId() != "", slices.Contains(schedulersTools, tool.GetName()):
		service = node.Scheduler
	}
	name := cut(tool.GetName(), longestName)
	s := r.beginCall(e, "execute_tool "+name, service)
	s.set(semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(name), semconv.GenAIToolType("function"),
		semconv.GenAIToolCallID(cmp.Or(r.talkOf(e).askedAs(e), e.GetCall().GetId())), attribute.String("runmesh.call.purpose", tool.GetPurpose()),
		attribute.String("runmesh.queue", tool.GetQueue()), attribute.String("runmesh.child.run_id", tool.GetChildRunId()))
	r.quote(s, semconv.GenAIToolCallArgumentsKey, tool.GetArguments().GetText())
	return s
}

func (r *Run) endTool(s *Span, e *eventv1.Event) {
	completed := e.GetToolCompleted()
	var err *corev1.Error
	if completed.GetOutcome() == eventv1.Outcome_OUTCOME_TOOL_ERROR {
		err = fault.Workflow(fault.ToolFailed, "the tool reported an error")
	}
	r.conclude(s, event.Word(completed.GetOutcome()), err)
	s.contained(completed.GetUsage())
	r.quote(s, semconv.GenAIToolCallResultKey, completed.GetResult().GetText())
	r.hearResult(e, completed.GetResult().GetText())
}

func (r *Run) endCommand(s *Span, completed *eventv1.CommandCompleted) {
	if code := completed.GetExitCode(); code == 0 {
		r.conclude(s, succeeded, nil)
	} else {
		r.conclude(s, string(fault.ExitStatus), fault.Workflow(fault.ExitStatus, "the command exited with %d", code))
	}
	s.set(semconv.ProcessExitCode(int(completed.GetExitCode())))
	s.contained(completed.GetUsage())
}

// failCall may find no attempt: a call also fails while it waits for its next.
func (r *Run) failCall(e *eventv1.Event) {
	failure := event.Failure(e)
	if failure.GetRetryTime() != nil {
		kind := "retry"
		if failure.GetDeferred() {
			kind = "limit"
		}
		r.wait(callWait(e), e, r.around(e), kind, attribute.String("runmesh.call.id", e.GetCall().GetId()))
	} else if event.EndsCall(e) {
		r.hearResult(e, failure.GetError().GetMessage())
	}
	s := r.end(callKey(e.GetCall().GetId()), e)
	if s == nil {
		return
	}
	if failure.GetDeferred() {
		r.conclude(s, "deferred", nil)
	} else {
		r.conclude(s, event.Word(failure.GetOutcome()), failure.GetError())
	}
	if failure.GetOutcome() == eventv1.Outcome_OUTCOME_NOT_FOUND {
		s.Service = node.Scheduler
		r.hideToolName(s)
	}
	if e.GetModelFailed() == nil {
		s.contained(failure.GetUsage())
		return
	}
	tried := failure.GetName()
	for _, hop := range failure.GetRoute() {
		tried = hop.GetModel()
	}
	provider, _ := r.split(tried)
	s.set(semconv.GenAIProviderNameKey.String(provider), routeOf(failure.GetRoute()))
	s.used(failure.GetUsage())
}

// hideToolName is for a name that no tool has. A model wrote it, and may have put anything in it.
func (r *Run) hideToolName(s *Span) {
	if !r.Content && strings.HasPrefix(s.GetName(), "execute_tool ") {
		s.Name = "execute_tool"
		s.Attributes = slices.DeleteFunc(s.Attributes, func(a *commonpb.KeyValue) bool { return a.GetKey() == string(semconv.GenAIToolNameKey) })
	}
}

// routeOf shows fallbacks, if there were any.
func routeOf(route []*modelv1.Hop) attribute.KeyValue {
	const name = "runmesh.model.route"
	if len(route) < 2 {
		return attribute.String(name, "")
	}
	var hops []string
	for _, hop := range route {
		hops = append(hops, hop.GetModel()+" "+event.Word(hop.GetOutcome()))
	}
	return attribute.StringSlice(name, hops)
}

// split takes PROVIDER/MODEL apart, and gives the provider the convention's name if it has one. An alias has no provider.
func (r *Run) split(reference string) (provider, model string) {
	provider, model, ok := strings.Cut(cut(reference, longestName), "/")
	switch configured := r.Providers[provider]; {
	case !ok:
		return "", provider
	case configured.Kind == config.KindAnthropic:
		return semconv.GenAIProviderNameAnthropic.Value.AsString(), model
	case cmp.Or(configured.Kind, provider) == config.KindGemini:
		return semconv.GenAIProviderNameGCPGemini.Value.AsString(), model
	case configured.Server == "azure":
		return semconv.GenAIProviderNameAzureAIOpenAI.Value.AsString(), model
	default:
		return cmp.Or(configured.Server, provider), model
	}
}
