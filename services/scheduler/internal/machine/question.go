package machine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
)

// question is the arguments of an `ask_user` call.
type question struct {
	fields
}

func questionOf(arguments string) question {
	return question{decoded[fields](arguments)}
}

func (q question) choices() []string { return decoded[[]string](string(q.fields["choices"])) }

// fallback is the default answer, or empty.
func (q question) fallback() string {
	if value := string(q.fields["default"]); value != jsontext.Null {
		return value
	}
	return ""
}

// typed returns an answer as the type that was asked for. People type, so a string stands for what it spells.
func (q question) typed(answer string) (string, error) {
	text, kind := strings.TrimSpace(plain(answer)), cmp.Or(q.text("type"), "text")
	if choices := q.choices(); len(choices) > 0 {
		if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); i >= 0 && !slices.Contains(choices, text) {
			text = choices[i]
		} else if i < 0 {
			return "", fmt.Errorf("%.80q is not one of %s", text, jsontext.Of(choices))
		}
		if kind == "text" {
			return jsontext.Of(text), nil
		}
	}
	_, numberErr := decode[float64](text)
	truth, isTruth := map[string]string{"true": "true", "yes": "true", "y": "true", "false": "false", "no": "false", "n": "false"}[strings.ToLower(text)]
	switch isNumber := numberErr == nil && text != jsontext.Null; {
	case kind == "text":
		return jsontext.Of(plain(answer)), nil
	case kind == "boolean" && isTruth:
		return truth, nil
	case kind == "number" && isNumber, kind == "integer" && isNumber && !strings.ContainsAny(text, ".eE"):
		return text, nil
	default:
		return "", fmt.Errorf("%.80q is no %s", text, kind)
	}
}

// answerIn returns the answer that an approval gives: its data, else its comment, else the default.
func (q question) answerIn(decision *eventv1.ApprovalResolved) (string, error) {
	answer := dataOf(decision)
	switch {
	case answer != "":
	case decision.GetComment() != "":
		answer = jsontext.Of(decision.GetComment())
	case q.text("type") == "boolean":
		answer = "true"
	case q.fallback() != "":
		answer = q.fallback()
	default:
		return "", errors.New("the question has no default, so give the answer as data or as the comment")
	}
	return q.typed(answer)
}

// askUser serves an `ask_user` call.
func (a *agent) askUser(t *transition, c *toolCall, open *call) {
	q := questionOf(c.arguments)
	fallback, misfit := q.typed(q.fallback())
	switch end := open.waitEnd(0); {
	case q.fallback() != "" && misfit != nil:
		t.refuseCall(open, eventv1.Outcome_OUTCOME_FAILED, "the default does not fit the question: %v", misfit)
	case c.reply.GetDecision() == eventv1.Decision_DECISION_APPROVED:
		answer, _ := q.answerIn(c.reply)
		t.answerCall(open, jsontext.Object(member("answer", answer)))
	case c.reply.GetDecision() == eventv1.Decision_DECISION_REJECTED:
		t.refuseCall(open, eventv1.Outcome_OUTCOME_DENIED, "the question was %s", rejection(c.reply))
	case t.due(end):
		t.withdrawApprovals(a.step.step, func(asked *eventv1.Event) bool { return asked.GetCall().GetId() == c.id })
		if q.fallback() == "" {
			t.refuseCall(open, eventv1.Outcome_OUTCOME_FAILED, "nobody answered within %s", end.Sub(open.start.GetTime().AsTime()))
		} else {
			t.answerCall(open, jsontext.Object(member("answer", fallback), member("timed_out", "true")))
		}
	case !a.asking(c):
		request := &eventv1.ApprovalRequested{Kind: aboutQuestion, Message: q.text("question"), Payload: &corev1.Json{Text: c.arguments}}
		if !end.IsZero() {
			request.ExpireTime = timestamppb.New(end)
		}
		a.askAbout(t, c, request)
	}
}

// longestWait bounds the time-out that a model can name.
const longestWait = 365 * 24 * time.Hour

// waitEnd returns when a call's timeout_seconds, or else a fallback, have passed. With neither it is zero.
func (c *call) waitEnd(fallback time.Duration) time.Time {
	seconds := decoded[float64](string(c.arguments()["timeout_seconds"]))
	if seconds > 0 {
		fallback = max(time.Duration(min(seconds, longestWait.Seconds())*float64(time.Second)), time.Millisecond)
	}
	if fallback == 0 {
		return time.Time{}
	}
	return c.start.GetTime().AsTime().Add(fallback)
}
