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
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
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

// Fork is Start for a run that begins with the history of another, whose events it does not change. Its
// error is a *Refusal, after which the state is of no further use.
func (s *State) Fork(tenant, id string, started *eventv1.RunStarted, history []*eventv1.Event, fork *Fork, now time.Time) ([]*eventv1.Event, error) {
	cut, err := fork.cut(history)
	if err != nil {
		return nil, err
	}
	started.Source = &corev1.Source{RunId: history[0].GetRunId(), Seq: int64(cut), Step: fork.Step, Retry: fork.Retry}
	events := s.Start(tenant, id, started, now)
	copies, err := s.inherit(fork.Definition, history[:cut])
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
	if err := t.amend(fork); err != nil {
		return nil, refuse(Invalid, "%s", err.GetMessage())
	}
	return append(events, t.events...), nil
}

// inherit folds copies of all but the first of a source's events, and returns them.
func (s *State) inherit(was *workflow.Workflow, history []*eventv1.Event) ([]*eventv1.Event, error) {
	versions := &versions{old: New(was, s.limits), changed: map[string]string{}}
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
	return copies, versions.checkCalls(s)
}

// carry records the results that the calls in flight at the cut came to have, so that they are not
// made twice. A fork leaves out those that changed files, which are to be as they were.
func (s *State) carry(history []*eventv1.Event, cut int, retry bool) (events []*eventv1.Event) {
	var failed string
	if retry {
		_, failed = failureCut(history)
	}
	for i := cut; i < len(history); i++ {
		e := history[i]
		result, ends := ResultAt(history, i)
		c := s.callOf(result.Ticket, inFlight)
		switch {
		case !ends || c == nil || c.local() || result.CutOff():
		case retry && (e.GetStep() == failed || result.Failure != nil || result.Exit.GetCode() != 0):
		case !retry && c.write.sandbox != nil:
		default:
			events = append(events, s.Record(result, e.GetTime().AsTime())...)
		}
	}
	return events
}

// takeUp deals with what an open step had under way in the source.
func (t *transition) takeUp(st *step, retry bool) *corev1.Error {
	agents := st.agents()
	if retry && st.failing() {
		t.restart(st)
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(agents)) {
		if err := agents[id].renew(t); err != nil {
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
		// Nothing is lost, and it gets a turn in the stored conversation.
		return kind.detached && kind.lead.turns() <= 1 && (kind.lead.turn == nil || kind.lead.turn.answerSeq == 0)
	default:
		return false
	}
}

// restart has a step's expressions evaluated again, which may be what another version has mended.
func (t *transition) restart(st *step) {
	for _, c := range slices.Clone(st.calls) {
		t.failCall(c, &eventv1.CallFailed{Error: errUnfinished})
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

// amend makes the changes that cannot wait for the step's start, since that is in the past.
func (t *transition) amend(fork *Fork) *corev1.Error {
	if fork.Output != "" {
		return t.replaceOutput(fork.Step, fork.Output)
	}
	a := t.runningAgent(fork.Step)
	if a == nil || a.turn == nil {
		return nil
	}
	system, err := a.system(t.State, a.definition, a.name, a.step.lead.files)
	if err != nil {
		return t.expressionError(err)
	}
	if given := t.amendment.of(a).system; given != nil {
		system = withNotices(*given, a.definition, a.step.lead.files)
	}
	a.replaceSystem(t, system)
	if fork.Turn != nil && fork.Feedback != "" {
		e := a.event()
		e.Payload = &eventv1.Event_AgentSteered{AgentSteered: &eventv1.AgentSteered{Text: fork.Feedback, Principal: t.started.GetPrincipal()}}
		t.emit(e)
	}
	return nil
}

func (t *transition) replaceOutput(path, output string) *corev1.Error {
	if skipped := t.readyStep(path); skipped != nil {
		t.emitStarted(path, &eventv1.StepStarted{Kind: skipped.Kind, Attempt: 1})
	}
	st := t.open[path]
	err := t.checkOutput("the output", output, st.definition.OutputSchema)
	if err == nil {
		t.acceptOutput(st, output)
	}
	return err
}

func (a *agent) replaceSystem(t *transition, system string) {
	first, had := len(a.messages)-len(withoutSystem(a.messages)), ""
	if first > 0 {
		had = textOf(a.messages[0])
	}
	if system == had {
		return
	}
	var kept passages
	if system != "" {
		kept = passages{{Message: textMessage(modelv1.Role_ROLE_SYSTEM, system)}}
	}
	kept.keep(first, len(a.messages))
	a.emitCompacted(t, &eventv1.AgentCompacted{Strategy: forFork, Passages: kept})
}
