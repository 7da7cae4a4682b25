package machine

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

const approvalPrefix = "apr_"

// The kinds of approval.
const (
	aboutStep        = "step"
	aboutReview      = "review"
	aboutTool        = "tool"
	aboutResult      = "result"
	aboutQuestion    = "question"
	aboutInterrupted = "interrupted"
)

// ask raises an approval. A new one's id comes from the number of its event.
func (t *transition) ask(s *step, e *eventv1.Event, request *eventv1.ApprovalRequested) {
	request.Id = cmp.Or(request.GetId(), approvalPrefix+strconv.FormatInt(t.seq+1, 10))
	if end := s.deadline(); request.GetKind() != aboutReview && !end.IsZero() && (request.GetExpireTime() == nil || end.Before(request.GetExpireTime().AsTime())) {
		request.ExpireTime = optionalTime(end)
	}
	e.Payload = &eventv1.Event_ApprovalRequested{ApprovalRequested: request}
	t.emit(e)
}

// askAgain tells a fork's own watchers of an approval that is pending in it, with the time that it now has.
func (t *transition) askAgain(s *step, asked *eventv1.Event) {
	request := proto.CloneOf(asked.GetApprovalRequested())
	if request.ExpireTime = nil; request.GetKind() == aboutQuestion {
		request.ExpireTime = optionalTime(s.call(asked.GetCall().GetId()).waitEnd(0))
	}
	t.ask(s, &eventv1.Event{Step: s.path, Agent: asked.GetAgent(), Call: asked.GetCall()}, request)
}

func (s *State) foldApproval(st *step, e *eventv1.Event) bool {
	decision := e.GetApprovalResolved()
	if i := slices.Index(st.approvals, st.approval(e.GetApprovalRequested().GetId())); i >= 0 {
		st.approvals[i] = e
		return true
	} else if decision == nil {
		if st.approvals = append(st.approvals, e); e.GetApprovalRequested().GetKind() == aboutReview {
			st.kind = &reviewStep{plainStep{st}, st.kind}
		}
		return true
	}
	asked := st.approval(decision.GetId())
	if asked == nil {
		return false
	}
	st.approvals = remove(st.approvals, asked)
	switch kind, c := asked.GetApprovalRequested().GetKind(), st.toolCallOf(asked); {
	case kind == aboutReview && decision.GetDecision() == eventv1.Decision_DECISION_REVISED:
		s.foldRevision(st, decision)
	case kind == aboutInterrupted && decision.GetDecision() == eventv1.Decision_DECISION_APPROVED:
		cutOff := st.call(asked.GetCall().GetId())
		cutOff.state, cutOff.retryTime = pausing, s.time
	case kind == aboutTool:
		c.foldDecision(beforeTool, decision)
	case kind == aboutResult:
		c.foldDecision(afterTool, decision)
	case kind == aboutQuestion:
		c.reply = decision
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

// toolCallOf returns the model's tool call that an approval is about, or nil.
func (s *step) toolCallOf(asked *eventv1.Event) *toolCall {
	if agents, ok := s.kind.(*agentStep); ok {
		return agents.agents[asked.GetAgent()].toolCall(asked.GetCall().GetId())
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
		if err := s.checkDecision(st, asked, decision); err != nil {
			return t.events, refuse(Invalid, "%v", err)
		}
		t.resolve(asked, decision)
		t.obey(st, asked, decision)
		return t.events, nil
	}
	number, prefixed := strings.CutPrefix(decision.GetId(), approvalPrefix)
	if seq, err := strconv.ParseInt(number, 10, 64); prefixed && err == nil && seq > 0 && seq <= s.seq {
		return t.events, refuse(TooLate, "the approval %s is not pending: it has been decided, or its step has ended", decision.GetId())
	}
	return t.events, refuse(Unknown, "the run has no approval %.80q", decision.GetId())
}

// checkDecision refuses what the run could not act on, so that the person can try again.
func (s *State) checkDecision(st *step, asked *eventv1.Event, decision *eventv1.ApprovalResolved) error {
	request, revised := asked.GetApprovalRequested(), decision.GetDecision() == eventv1.Decision_DECISION_REVISED
	switch kind, data := request.GetKind(), dataOf(decision); {
	case decision.GetDecision() == eventv1.Decision_DECISION_REJECTED:
	case revised && !slices.Contains([]string{aboutReview, aboutTool, aboutResult}, kind):
		return errors.New("only a review, a tool call or its result can be revised; approve or reject this")
	case revised && decision.GetComment() == "" && data == "":
		return errors.New("a revision needs a comment or data that says what should change")
	case kind == aboutReview && !revised && data != "":
		return errors.New("a review approves the output as it is; revise it to have it changed")
	case kind == aboutTool && data != "":
		return st.kind.(*agentStep).agents[asked.GetAgent()].checkArguments(s, request.GetTool(), data)
	case kind == aboutQuestion:
		_, err := questionOf(request.GetPayload().GetText()).answerIn(decision)
		return err
	}
	return nil
}

func (t *transition) resolve(asked *eventv1.Event, decision *eventv1.ApprovalResolved) {
	t.emit(&eventv1.Event{Step: asked.GetStep(), Agent: asked.GetAgent(), Call: asked.GetCall(), Payload: &eventv1.Event_ApprovalResolved{ApprovalResolved: decision}})
}

// obey ends the step or the call that a decision settles. The fold has seen to all other decisions.
func (t *transition) obey(s *step, asked *eventv1.Event, decision *eventv1.ApprovalResolved) {
	approved, rejected := decision.GetDecision() == eventv1.Decision_DECISION_APPROVED, decision.GetDecision() == eventv1.Decision_DECISION_REJECTED
	switch kind := asked.GetApprovalRequested().GetKind(); {
	case kind == aboutInterrupted && rejected:
		c := s.call(asked.GetCall().GetId())
		err := fault.Engine(c.executor(), fault.Interrupted, "a crash cut the call off, and repeating it was %s", rejection(decision))
		t.failCall(c, &eventv1.CallFailed{Error: err})
	case kind == aboutReview && approved:
		t.acceptOutput(s, asked.GetApprovalRequested().GetPayload().GetText())
	case kind == aboutStep && approved:
		t.completeStep(s, jsontext.Object(
			member("approved", "true"), member("approver", jsontext.Of(decision.GetApprover())),
			member("comment", jsontext.Of(decision.GetComment())), member("data", cmp.Or(dataOf(decision), jsontext.Null)),
		))
	case (kind == aboutStep || kind == aboutReview) && rejected:
		t.failStep(s, fault.Workflow(fault.Rejected, "%s", rejection(decision)))
	}
}

func rejection(decision *eventv1.ApprovalResolved) string {
	if comment := decision.GetComment(); comment != "" {
		return "rejected by " + decision.GetApprover() + ": " + comment
	}
	return "rejected by " + decision.GetApprover()
}

// dataOf is empty for a decision that has no data, or null.
func dataOf(decision *eventv1.ApprovalResolved) string {
	if data := decision.GetData().GetText(); data != jsontext.Null {
		return data
	}
	return ""
}

func (t *transition) withdrawApprovals(s *step, which func(asked *eventv1.Event) bool) {
	for _, asked := range slices.Clone(s.approvals) {
		if which(asked) {
			t.resolve(asked, &eventv1.ApprovalResolved{Id: asked.GetApprovalRequested().GetId(), Decision: eventv1.Decision_DECISION_WITHDRAWN})
		}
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
	variables := a.variables()
	message, messageErr := a.action.Message.Text(variables)
	payload, payloadErr := a.action.Payload.JSON(variables)
	if err := t.expressionError(cmp.Or(messageErr, payloadErr)); err != nil {
		t.failStep(a.step, err)
		return
	}
	t.ask(a.step, &eventv1.Event{Step: a.path}, &eventv1.ApprovalRequested{
		Kind: aboutStep, Message: message, Payload: &corev1.Json{Text: payload}, Approvers: a.action.Approvers,
	})
}
