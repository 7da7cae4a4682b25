package machine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// forFork is the reason for what is done to an agent that goes on in a fork.
const forFork = "fork"

// Fork says where a new run leaves the history of another, and what it does differently.
type Fork struct {
	// Definition is the source's.
	Definition *workflow.Workflow
	// Retry leaves it where it failed or was cancelled. All the rest is for a fork at a step.
	Retry bool
	// Step is a path or, with Turn, a sub-agent's id.
	Step             string
	Turn             *int32
	Prompt, System   *string
	Feedback         string
	KeepConversation bool
	// Output is the JSON that replaces the step's, if any does.
	Output string
}

// Amends reports whether the fork gives the run something that its source did not have.
func (f *Fork) Amends() bool {
	return f.Prompt != nil || f.System != nil || f.Feedback+f.Output != ""
}

// Fork is Start for a run that begins with the history of another, whose events it does not change. Its
// error is a *Refusal, after which the state is of no further use.
func (s *State) Fork(tenant, id string, started *eventv1.RunStarted, history []*eventv1.Event, fork *Fork, now time.Time) ([]*eventv1.Event, error) {
	cut, err := fork.cut(history, func(start int) bool { return s.wouldBegin(started, history, start) })
	if err != nil {
		return nil, err
	}
	started.Source = &corev1.Source{RunId: history[0].GetRunId(), Seq: int64(cut), Step: fork.Step, Retry: fork.Retry}
	if s.definition.Sandbox.From == fork.Definition.Sandbox.From {
		started.Origin = originOf(history)
	}
	events := s.Start(tenant, id, started, now)
	copies, err := s.inherit(fork, history[:cut])
	if err != nil {
		return nil, err
	}
	events = slices.Concat(events, copies, s.carry(history, cut, fork.Retry))
	for _, e := range events[1:] {
		e.Inherited = true
	}
	if slices.ContainsFunc(s.sandboxes(), func(b *sandbox) bool { return !b.restorable() }) {
		return nil, refuse(TooLate, "the sandbox's files at that point have no checkpoint; its provider takes none, or the workflow has `checkpoints: false`")
	}

	t := s.transition(now)
	t.forking = true
	t.emit(&eventv1.Event{Payload: &eventv1.Event_RunForked{RunForked: &eventv1.RunForked{
		Source: started.GetSource(), Prompt: fork.Prompt, System: fork.System, Feedback: fork.Feedback, KeepConversation: fork.KeepConversation,
	}}})
	for _, st := range s.openSteps() {
		if err := t.takeUp(st, fork.Retry); err != nil {
			return nil, refuse(TooLate, "%s", err.GetMessage())
		}
	}
	if err := t.amend(fork); err.GetCode() == string(fault.Denied) {
		return nil, refuse(Forbidden, "%s", err.GetMessage())
	} else if err != nil {
		return nil, refuse(Invalid, "%s", err.GetMessage())
	}
	return append(events, t.events...), nil
}

// originOf returns the snapshot's files that a run's sandbox began with, or nil.
func originOf(history []*eventv1.Event) *eventv1.SandboxCheckpoint {
	for _, e := range history {
		if first := e.GetSandboxCheckpointed(); first.GetOrigin() != "" {
			return &eventv1.SandboxCheckpoint{Id: first.GetOrigin(), Provider: first.GetProvider(), Image: first.GetImage()}
		}
	}
	return history[0].GetRunStarted().GetOrigin()
}

// inherit folds copies of all but the first of a source's events, and returns them.
func (s *State) inherit(fork *Fork, history []*eventv1.Event) ([]*eventv1.Event, error) {
	versions := &versions{old: New(fork.Definition, s.limits), changed: map[string]string{}, stale: map[int64]bool{}}
	if err := versions.old.Fold(history[0]); err != nil {
		return nil, err
	}
	copies := make([]*eventv1.Event, 0, len(history))
	for _, original := range history[1:] {
		e := proto.CloneOf(original)
		e.RunId, e.TraceId = s.id, s.traceID
		e.SpanId = event.SpanID(e)
		if err := versions.fold(s, e); err != nil {
			return nil, err
		}
		copies = append(copies, e)
	}
	return copies, versions.checkOpen(s, fork.Retry)
}

// takeUp deals with what an open step had under way in the source.
func (t *transition) takeUp(st *step, retry bool) *corev1.Error {
	agents := st.agents()
	if retry && st.failing() {
		t.restart(st)
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(agents)) {
		err := agents[id].renew(t)
		if err == nil && retry && id == st.path {
			err = agents[id].renewSystem(t)
		}
		if err != nil {
			return err
		}
	}
	for _, asked := range slices.Clone(st.approvals) {
		t.askAgain(st, asked)
	}
	for _, c := range slices.Clone(st.calls) {
		switch {
		case c.state != inFlight || c.local():
		case retry:
			if a := agents[c.start.GetAgent()]; a != nil && c.talks() {
				a.dropObserved(t)
			}
			t.failCall(c, &eventv1.CallFailed{Error: errUnfinished, RetryTime: timestamppb.New(t.now)})
		default:
			t.interrupted(c)
		}
	}
	return nil
}

var errUnfinished = fault.Workflow(fault.Interrupted, "it did not succeed in the run that this one retries")

// failing reports whether a retry is to make a new attempt at the step, and not go on with the one that it has.
func (st *step) failing() bool {
	calling := slices.ContainsFunc(st.calls, func(c *call) bool { return c.state == inFlight })
	switch kind := st.kind.(type) {
	case *commandStep:
		return calling || kind.failure != nil
	case *invokeStep:
		return calling || kind.failure != nil || kind.answer.GetOutcome() == eventv1.Outcome_OUTCOME_TOOL_ERROR
	case *agentStep:
		// Nothing is lost, and it gets its prompt afresh, and a turn in the stored conversation.
		lead := kind.lead
		return lead != nil && lead.turns() == 1 && lead.turn.answerSeq == 0 && lead.outside.session == "" && len(lead.turn.observed) == 0
	default:
		return false
	}
}

// restart has a step's expressions evaluated again, which may be what another version has mended.
func (t *transition) restart(st *step) {
	for _, c := range slices.Clone(st.calls) {
		if c.start.GetAgent() == "" {
			t.failCall(c, &eventv1.CallFailed{Error: errUnfinished})
		}
	}
	t.stopAttempt(st, errUnfinished)
	t.emit(&eventv1.Event{Step: st.path, Payload: &eventv1.Event_StepRetrying{StepRetrying: &eventv1.StepRetrying{
		Error: st.own(errUnfinished), Attempt: st.attempt, RetryTime: timestamppb.New(t.now),
	}}})
}

// renew gives an agent that is at work an identity in this run, and the scopes for this run's model.
func (a *agent) renew(t *transition) *corev1.Error {
	if a.spawned == nil || a.settled != nil {
		return nil
	}
	spawned := &eventv1.AgentSpawned{
		Name: a.name, Parent: a.spawned.GetParent(), Reason: forFork, TaskSeq: a.spawned.GetTaskSeq(), CallId: a.spawned.GetCallId(),
		Model: cmp.Or(t.started.GetModel(), a.definition.Model),
	}
	if err := a.admit(t, spawned); err != nil {
		return err
	}
	e := a.event()
	e.Payload = &eventv1.Event_AgentSpawned{AgentSpawned: spawned}
	t.emit(e)
	return nil
}
