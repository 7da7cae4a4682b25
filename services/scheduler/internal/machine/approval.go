package machine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/jsontext"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

const approvalPrefix = "apr_"

// ask raises an approval, whose id comes from the number of its event. With a call on the event,
// it is about whether to repeat that call.
func (t *transition) ask(s *step, e *eventv1.Event, request *eventv1.ApprovalRequested) {
	request.Id, request.ExpireTime = approvalPrefix+strconv.FormatInt(t.seq+1, 10), optionalTime(s.deadline())
	e.Payload = &eventv1.Event_ApprovalRequested{ApprovalRequested: request}
	t.emit(e)
}

func (s *State) foldApproval(st *step, e *eventv1.Event) bool {
	resolved := e.GetApprovalResolved()
	if resolved == nil {
		st.approvals = append(st.approvals, e)
		return true
	}
	asked := st.approval(resolved.GetId())
	if asked == nil {
		return false
	}
	st.approvals = remove(st.approvals, asked)
	if c := st.call(asked.GetCall().GetId()); c != nil && resolved.GetDecision() == eventv1.Decision_DECISION_APPROVED {
		c.state, c.retryTime = pausing, s.time
	}
	return true
}

func (s *step) approval(id string) *eventv1.Event {
	for _, asked := range s.approvals {
		if asked.GetApprovalRequested().GetId() == id {
			return asked
		}
	}
	return nil
}

// Decide returns the events of a person's decision, with all that follows for its step or call.
func (s *State) Decide(decision *eventv1.ApprovalResolved, now time.Time) ([]*eventv1.Event, error) {
	t := s.settled(now)
	for _, st := range s.open {
		asked := st.approval(decision.GetId())
		if asked == nil {
			continue
		}
		if approvers := asked.GetApprovalRequested().GetApprovers(); len(approvers) > 0 && !slices.Contains(approvers, decision.GetApprover()) {
			return t.events, refuse(Forbidden, "only %s may decide this, and the caller is %s", strings.Join(approvers, " or "), decision.GetApprover())
		}
		t.resolve(asked, decision)
		t.obey(st, st.call(asked.GetCall().GetId()), decision)
		return t.events, nil
	}
	number, prefixed := strings.CutPrefix(decision.GetId(), approvalPrefix)
	if seq, err := strconv.ParseInt(number, 10, 64); prefixed && err == nil && seq > 0 && seq <= s.seq {
		return t.events, refuse(TooLate, "the approval %s is not pending: it has been decided, or its step has ended", decision.GetId())
	}
	return t.events, refuse(Unknown, "the run has no approval %.80q", decision.GetId())
}

func (t *transition) resolve(asked *eventv1.Event, decision *eventv1.ApprovalResolved) {
	t.emit(&eventv1.Event{Step: asked.GetStep(), Agent: asked.GetAgent(), Call: asked.GetCall(), Payload: &eventv1.Event_ApprovalResolved{ApprovalResolved: decision}})
}

func (t *transition) obey(s *step, c *call, decision *eventv1.ApprovalResolved) {
	approved, rejection := decision.GetDecision() == eventv1.Decision_DECISION_APPROVED, "rejected by "+decision.GetApprover()
	if comment := decision.GetComment(); comment != "" {
		rejection += ": " + comment
	}
	switch {
	case c != nil && approved:
	case c != nil:
		err := fault.Engine(c.executor(), fault.Interrupted, "a crash cut the call off, and repeating it was %s", rejection)
		t.failCall(c, &eventv1.CallFailed{Outcome: eventv1.Outcome_OUTCOME_DENIED, Error: err})
	case approved:
		t.completeStep(s, jsontext.Object(
			member("approved", "true"), member("approver", jsontext.Of(decision.GetApprover())),
			member("comment", jsontext.Of(decision.GetComment())), member("data", cmp.Or(decision.GetData().GetText(), jsontext.Null)),
		))
	default:
		t.failStep(s, fault.Workflow(fault.Rejected, "%s", rejection))
	}
}

func (t *transition) withdrawApprovals(s *step) {
	for len(s.approvals) > 0 {
		asked := s.approvals[0]
		t.resolve(asked, &eventv1.ApprovalResolved{Id: asked.GetApprovalRequested().GetId(), Decision: eventv1.Decision_DECISION_WITHDRAWN})
	}
}

// approvalStep is an `approval` step. Decide ends it.
type approvalStep struct {
	plainStep
	action *workflow.Approval
}

func (a *approvalStep) advance(t *transition) {
	if len(a.approvals) > 0 {
		return
	}
	variables := a.list.variables()
	message, messageErr := a.action.Message.Text(variables)
	payload, payloadErr := a.action.Payload.JSON(variables)
	if err := t.expressionError(cmp.Or(messageErr, payloadErr)); err != nil {
		t.failStep(a.step, err)
		return
	}
	t.ask(a.step, &eventv1.Event{Step: a.path}, &eventv1.ApprovalRequested{
		Kind: "step", Message: message, Payload: &corev1.Json{Text: payload}, Approvers: a.action.Approvers,
	})
}
