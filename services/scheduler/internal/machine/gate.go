package machine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// gate is how far a tool call's arguments, or its result, have come past hooks and people.
type gate struct {
	// next is the first hook that has not ruled. A ruling other than a change is the last.
	next   int
	ruling workflow.Ruling
	reason string
	// approved is set once a person has let the value pass, changed once anyone has replaced it, and
	// edited if that was the person.
	approved, changed, edited bool
}

// side returns the gate of a phase, and the value that passes it.
func (c *toolCall) side(phase string) (*gate, *string) {
	if phase == beforeTool {
		return &c.before, &c.arguments
	}
	return &c.after, &c.result
}

func (c *toolCall) foldHooked(hooked *eventv1.ToolHooked) {
	g, value := c.side(hooked.GetPhase())
	switch g.next = int(hooked.GetIndex()) + 1; workflow.Ruling(hooked.GetAction()) {
	case workflow.Continue:
	case workflow.Change:
		*value, g.changed = hooked.GetValue().GetText(), true
	default:
		g.ruling, g.reason = workflow.Ruling(hooked.GetAction()), hooked.GetReason()
	}
}

func (c *toolCall) foldDecision(phase string, decision *eventv1.ApprovalResolved) {
	g, value := c.side(phase)
	switch data := dataOf(decision); {
	case decision.GetDecision() == eventv1.Decision_DECISION_WITHDRAWN:
	case decision.GetDecision() == eventv1.Decision_DECISION_REJECTED, decision.GetDecision() == eventv1.Decision_DECISION_REVISED && data == "":
		g.ruling, g.reason = workflow.Deny, "it was "+rejection(decision)
	case data != "" && data != *value:
		g.approved, g.changed, g.edited, *value = true, true, true, data
	default:
		g.approved = true
	}
}

// pass reports whether a gate has decided, one way or the other.
func (a *agent) pass(t *transition, c *toolCall, phase string) bool {
	if c.asked.GetName() == workflow.ReportStatus {
		return true
	}
	g, value := c.side(phase)
	hooks, request := a.definition.AfterTool, &eventv1.ApprovalRequested{Kind: aboutResult, Message: "May the agent %s see this result of %s?"}
	if phase == beforeTool {
		hooks, request = a.definition.BeforeTool, &eventv1.ApprovalRequested{Kind: aboutTool, Message: "May the agent %s call %s with these arguments?"}
	}
	// A person has the last word, so what they approved is what passes.
	for i := g.next; i < len(hooks) && g.ruling == "" && !g.approved; i++ {
		if !a.consult(t, c, phase, i, hooks[i]) {
			return false
		}
	}
	// No hook can waive `require_approval`.
	gated := g.ruling == workflow.Refer || phase == beforeTool && matchesAny(a.definition.RequireApproval, c.asked.GetName())
	if !gated || g.approved || g.ruling == workflow.Deny {
		return true
	}
	if !t.holding && !a.asking(c) {
		request.Message = paragraphs(fmt.Sprintf(request.GetMessage(), a.name, c.asked.GetName()), g.reason)
		request.Payload = &corev1.Json{Text: cmp.Or(*value, jsontext.Of(c.failure))}
		a.askAbout(t, c, request)
	}
	return false
}

func (a *agent) asking(c *toolCall) bool {
	return slices.ContainsFunc(a.step.approvals, func(asked *eventv1.Event) bool { return asked.GetCall().GetId() == c.id })
}

func (a *agent) askAbout(t *transition, c *toolCall, request *eventv1.ApprovalRequested) {
	e := a.event()
	e.Call, request.Tool = &eventv1.Call{Id: c.id}, c.asked.GetName()
	t.ask(a.step.step, e, request)
}

// consult has a hook rule, if it applies, and reports false while its tool has not answered. A hook
// that fails denies, since it may be what stands between a model and a payment. The model is not told
// the error, which may quote what the hook was to keep from it.
func (a *agent) consult(t *transition, c *toolCall, phase string, index int, hook *workflow.Hook) bool {
	written := c.written()
	written.Agent = a.name
	call, variables := jsontext.Of(written), a.step.variables()
	variables["call"] = expr.FromJSON(call)

	var hooked *eventv1.ToolHooked
	applies, err := hook.When.Holds(variables)
	switch {
	case err != nil:
	case !applies:
		return true
	case hook.Tool == nil:
		hooked, err = rulingOf(hook, variables)
	default:
		done := a.errand(t, fmt.Sprintf("%s/%s/%d", c.id, phase, index), phase, hook.Tool, call)
		if done == nil {
			return false
		}
		hooked, err = rulingIn(done)
	}
	if err == nil && phase == beforeTool && hooked.GetValue() != nil {
		err = a.checkArguments(t.State, c.asked.GetName(), hooked.GetValue().GetText())
	}
	if err != nil {
		hooked = &eventv1.ToolHooked{Action: string(workflow.Deny), Reason: fmt.Sprintf("the hook %s[%d] failed", phase, index), Error: fmt.Sprintf("%.2000s", err)}
	} else if hooked.GetAction() == string(workflow.Deny) && hooked.GetReason() == "" {
		hooked.Reason = "a policy does not allow it"
	}
	hooked.Name, hooked.Phase, hooked.Index = c.asked.GetName(), phase, int32(index)
	e := a.event()
	e.Call, e.Payload = &eventv1.Call{Id: c.id}, &eventv1.Event_ToolHooked{ToolHooked: hooked}
	t.emit(e)
	return true
}

func rulingOf(hook *workflow.Hook, variables expr.Variables) (*eventv1.ToolHooked, error) {
	reason, err := hook.Reason.Text(variables)
	hooked := &eventv1.ToolHooked{Action: string(hook.Then), Reason: reason}
	if err == nil && hook.Then == workflow.Change {
		hooked.Value = &corev1.Json{}
		hooked.Value.Text, err = hook.With.JSON(variables)
	}
	return hooked, err
}

// rulingIn reads the result of a hook's tool, which is a hook as a file would have it.
func rulingIn(done *errand) (*eventv1.ToolHooked, error) {
	if done.err != nil {
		return nil, errors.New(done.err.GetMessage())
	}
	said, err := decode[struct {
		Then   workflow.Ruling `json:"then"`
		With   json.RawMessage `json:"with"`
		Reason string          `json:"reason"`
	}](done.result)
	switch hooked := (&eventv1.ToolHooked{Action: string(said.Then), Reason: said.Reason}); {
	case err == nil && said.Then == workflow.Change && said.With != nil:
		hooked.Value = &corev1.Json{Text: string(said.With)}
		return hooked, nil
	case err == nil && slices.Contains([]workflow.Ruling{workflow.Allow, workflow.Deny, workflow.Refer, workflow.Continue}, said.Then):
		return hooked, nil
	default:
		return nil, fmt.Errorf(`expected {then: allow | deny | ask | continue, reason} or {then: change, with}, found %.80s`, done.result)
	}
}
