package machine

import (
	"cmp"
	"fmt"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
)

// review is the latest revision that a person has asked of a step.
type review struct {
	// count is how many there have been, seq the number of the event, and attempts how many the step
	// had had by then, which its `retry` does not count.
	count, attempts int32
	seq             int64
	decision        *eventv1.ApprovalResolved
}

// reviewStep stands in for the kind of a step whose output waits for a person, which no time-out hurries.
type reviewStep struct {
	plainStep
	done kind
}

func (*reviewStep) advance(*transition) {}
func (*reviewStep) timedByCall() bool   { return true }

func (r *reviewStep) leave(s *State, retried bool) {
	r.done.leave(s, retried)
}

// submit asks for a review of a step's output, if the step wants one, and reports whether that, or
// an error, keeps the step from completing.
func (t *transition) submit(s *step, output string) bool {
	if s.definition.Review == nil {
		return false
	}
	variables := s.variables()
	variables["output"] = expr.FromJSON(output)
	wanted, err := s.definition.Review.Holds(variables)
	if err != nil {
		t.failStep(s, t.expressionError(fmt.Errorf("review: %w", err)))
	} else if wanted {
		t.ask(s, &eventv1.Event{Step: s.path}, &eventv1.ApprovalRequested{
			Kind: aboutReview, Message: fmt.Sprintf("Is the output of the step %s good?", s.path), Payload: &corev1.Json{Text: output},
		})
	}
	return wanted || err != nil
}

// foldRevision has an agent go on in its conversation, and any other step start again.
func (s *State) foldRevision(st *step, decision *eventv1.ApprovalResolved) {
	st.review = review{st.review.count + 1, st.attempt, s.seq, decision}
	if agents, ok := st.kind.(*reviewStep).done.(*agentStep); ok {
		st.kind, st.attemptTime, st.review.attempts = agents, s.time, st.attempt-1
		agents.lead.spawned, agents.lead.settled = nil, nil
		return
	}
	s.dropAttempt(st, true)
	st.retryTime = s.time
}

// nearestReview returns the latest revision of the step or of one around it.
func (s *step) nearestReview() review {
	var latest review
	for ; s != nil; s = s.list.owner {
		if s.review.seq > latest.seq {
			latest = s.review
		}
	}
	return latest
}

// feedback is the revision as a model is told it, or empty.
func (r review) feedback() string {
	if r.decision == nil {
		return ""
	}
	return paragraphs("A reviewer asks for changes.", r.decision.GetComment(), dataOf(r.decision))
}

// json is the variable `review`.
func (r review) json() string {
	return jsontext.Object(
		member("count", jsontext.Of(r.count)), member("comment", jsontext.Of(r.decision.GetComment())),
		member("data", cmp.Or(dataOf(r.decision), jsontext.Null)), member("reviewer", jsontext.Of(r.decision.GetApprover())),
	)
}

// bindings returns the variables, apart from `steps`, of the step and of the lists in it.
func (s *step) bindings() bindings {
	if s.definition.Review == nil {
		return s.list.bindings
	}
	return s.list.bindings.with("review", s.review.json())
}

// variables returns what the step's expressions can read.
func (s *step) variables() expr.Variables {
	variables := s.list.variables()
	if s.definition.Review != nil {
		variables["review"] = expr.FromJSON(s.review.json())
	}
	return variables
}
