package machine

import (
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// amend makes the changes that cannot wait for the step's start, since that is in the past.
func (t *transition) amend(fork *Fork) *corev1.Error {
	if fork.Output != "" {
		return t.replaceOutput(fork.Step, fork.Output)
	}
	a := t.runningAgent(fork.Step)
	if a == nil || a.turn == nil {
		return nil
	}
	if err := a.renewSystem(t); err != nil {
		return err
	}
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
	if st == nil {
		return fault.Workflow(fault.Failed, "that definition has no step %s there, whose output could be replaced", path)
	}
	if asks, ok := st.definition.Action.(*workflow.Approval); ok && len(asks.Approvers) > 0 && !slices.Contains(asks.Approvers, t.started.GetPrincipal()) {
		return fault.Workflow(fault.Denied, "only %s may decide the step %s, or replace its output", strings.Join(asks.Approvers, " or "), path)
	}
	err := t.checkOutput("the output", output, st.definition.OutputSchema)
	if err == nil {
		t.acceptOutput(st, output)
	}
	return err
}

// renewSystem gives an agent that is at work the system prompt that it would get in this run.
func (a *agent) renewSystem(t *transition) *corev1.Error {
	given := t.amendment.of(a).system
	if a.turn == nil || t.resumed == a.id && given == nil {
		return nil
	}
	system, err := a.system(t.State, a.definition, a.name, a.step.lead.files)
	if given != nil {
		system, err = withNotices(*given, a.definition, a.step.lead.files), nil
	}
	if err == nil {
		a.replaceSystem(t, system)
	}
	return t.expressionError(err)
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
