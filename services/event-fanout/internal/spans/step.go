package spans

import (
	"cmp"
	"regexp"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// foldStep gives a step one span for all its attempts.
func (r *Run) foldStep(e *eventv1.Event) {
	switch e.GetPayload().(type) {
	case *eventv1.Event_StepStarted:
		if r.open[stepKey(e.GetStep())] == nil {
			r.beginStep(e, e.GetStepStarted().GetKind())
		}
		if kind := waitingSteps[e.GetStepStarted().GetKind()]; kind != "" {
			r.wait(stepWait(e), e, r.around(e), kind)
		}
	case *eventv1.Event_StepSkipped:
		r.beginStep(e, e.GetStepSkipped().GetKind())
		r.conclude(r.end(stepKey(e.GetStep()), e), "skipped", nil)
	case *eventv1.Event_StepRetrying:
		retrying := e.GetStepRetrying()
		r.wait(stepWait(e), e, r.around(e), "retry",
			attribute.Int("runmesh.attempt", int(retrying.GetAttempt())), attribute.String("runmesh.retry.cause", retrying.GetError().GetCode()))
	case *eventv1.Event_StepCompleted, *eventv1.Event_StepFailed, *eventv1.Event_StepCancelled:
		if s := r.end(stepKey(e.GetStep()), e); s != nil {
			r.conclude(s, strings.TrimPrefix(e.GetType(), "step."), e.GetStepFailed().GetError())
			s.contained(cmp.Or(e.GetStepCompleted().GetUsage(), e.GetStepFailed().GetUsage(), e.GetStepCancelled().GetUsage()))
			r.quote(s, "runmesh.output", e.GetStepCompleted().GetOutput().GetText())
		}
	}
}

var index = regexp.MustCompile(`\[\d+\]`)

// beginStep leaves indexes out of the name, so that a map's items count as one operation.
func (r *Run) beginStep(e *eventv1.Event, kind string) {
	name := "step " + index.ReplaceAllString(e.GetStep(), "")
	r.begin(stepKey(e.GetStep()), e, r.above(e.GetStep()), r.idOf(e), name).set(attribute.String("runmesh.step.kind", kind))
}

// above returns the step that holds another, or else the run, which also holds those of `finally`.
func (r *Run) above(path string) *Span {
	for end := strings.LastIndexAny(path, ".["); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if s := r.open[stepKey(path[:end])]; s != nil {
			return s
		}
	}
	return r.open[runKey]
}

func (r *Run) foldAgent(e *eventv1.Event) {
	k := agentKey(e.GetAgent())
	switch e.GetPayload().(type) {
	case *eventv1.Event_AgentSpawned:
		// A fork spawns again an agent that is at work.
		if r.open[k] != nil {
			return
		}
		spawned := e.GetAgentSpawned()
		s := r.begin(k, e, cmp.Or(r.open[callKey(spawned.GetCallId())], r.around(e)), r.idOf(e), "invoke_agent "+spawned.GetName())
		provider, model := r.split(spawned.GetModel())
		s.set(semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName(spawned.GetName()), semconv.GenAIAgentID(spawned.GetDid()),
			semconv.GenAIRequestModel(model), conversationOf(e), attribute.String("runmesh.agent.id", e.GetAgent()))
		r.talks[e.GetAgent()] = &talk{provider: provider}
	case *eventv1.Event_AgentMessage:
		r.hear(e)
	case *eventv1.Event_AgentSettled:
		if s, settled := r.end(k, e), e.GetAgentSettled(); s != nil {
			t := r.talkOf(e)
			r.conclude(s, settled.GetStopReason(), settled.GetError())
			s.used(settled.GetUsage())
			s.set(semconv.GenAIProviderNameKey.String(t.provider), attribute.Int("runmesh.agent.turns", int(settled.GetTurns())),
				semconv.GenAIInputMessagesKey.String(list(t.task)), semconv.GenAIOutputMessagesKey.String(list(t.answer)))
			delete(r.talks, e.GetAgent())
		}
	}
}

func conversationOf(e *eventv1.Event) attribute.KeyValue {
	return semconv.GenAIConversationID(e.GetRunId() + "/" + e.GetAgent())
}
