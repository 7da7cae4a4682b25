package recording

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// The kinds of input.
const (
	ofAnswer  = "answer"
	ofRemark  = "remark"
	ofDecide  = "decide"
	ofRecall  = "recall"
	ofSteer   = "steer"
	ofSignal  = "signal"
	ofControl = "control"
	ofClock   = "clock"
)

var inputKinds = []string{ofAnswer, ofRemark, ofDecide, ofRecall, ofSteer, ofSignal, ofControl, ofClock}

// offset is the time since the run began.
type offset time.Duration

func (o offset) MarshalText() ([]byte, error) {
	return []byte(time.Duration(o).String()), nil
}

func (o *offset) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*o = offset(parsed)
	return err
}

// input is something that the world gave a run. One of its first fields is set.
type input struct {
	// Answer is a call's id, and Decide that of the call or the step that asked a person.
	Answer string `json:"answer,omitempty"`
	Decide string `json:"decide,omitempty"`
	// Remark is the path of the `code` step, or the id of the agent, whose program or runtime said Data.
	Remark string `json:"remark,omitempty"`
	// Recall is the path of a step that reads a conversation, Steer an agent's id, and Signal an event's name.
	Recall string `json:"recall,omitempty"`
	Steer  string `json:"steer,omitempty"`
	Signal string `json:"signal,omitempty"`
	// Control is "pause", "resume" or "cancel".
	Control string `json:"control,omitempty"`
	// Clock is a time at which the run went on by itself.
	Clock *offset `json:"clock,omitempty"`

	At offset `json:"at,omitempty"`
	// Done names what the mesh did for the run at a Clock. See choreOf.
	Done []string `json:"done,omitempty"`
	answer
	Decision string          `json:"decision,omitempty"`
	By       string          `json:"by,omitempty"`
	Comment  string          `json:"comment,omitempty"`
	Data     json.RawMessage `json:"data,omitempty"`
	Force    bool            `json:"force,omitempty"`
	Messages []message       `json:"messages,omitempty"`
	// Unchanged stands for the messages of a conversation that the run itself was the last to store.
	Unchanged bool `json:"unchanged,omitempty"`
}

// answer is how an attempt ended.
type answer struct {
	Model string `json:"model,omitempty"`
	message
	Finish string `json:"finish,omitempty"`

	Result   json.RawMessage `json:"result,omitempty"`
	ExitCode *int32          `json:"exit_code,omitempty"`
	Stdout   string          `json:"stdout,omitempty"`
	Stderr   string          `json:"stderr,omitempty"`

	Error *failure `json:"error,omitempty"`
	// Cause is "tool" for the tool's own error, "passing" or "limit" where another attempt may do
	// better, and "crash" for an attempt whose outcome is not known.
	Cause string `json:"cause,omitempty"`
	// Thrown is the path of the step whose error a program passed on.
	Thrown      string `json:"thrown,omitempty"`
	Attachments []file `json:"attachments,omitempty"`
	Usage       usage  `json:"usage,omitzero"`
}

func (in *input) time() time.Duration {
	return time.Duration(*cmp.Or(in.Clock, &in.At))
}

func (in *input) check() error {
	switch {
	case in.Control != "" && !slices.Contains([]string{"pause", "resume", "cancel"}, in.Control):
		return errors.New("`control` must be pause, resume or cancel")
	case in.Decide != "" && !slices.Contains([]string{"approved", "rejected", "revised"}, in.Decision):
		return errors.New("`decision` must be approved, rejected or revised")
	case !slices.Contains([]string{"", "tool", "passing", "limit", "crash"}, in.Cause):
		return errors.New("`cause` must be tool, passing, limit or crash")
	default:
		return checkConversation(in.Messages)
	}
}

// inputAt returns the input that an event of a history tells of, without its time. One that ends an attempt
// is taken for its answer.
func inputAt(history []*eventv1.Event, i int) *input {
	e := history[i]
	if speaker, line := machine.RemarkIn(e); line != "" {
		return &input{Remark: speaker, Data: json.RawMessage(line), answer: answer{Usage: usageOf(event.Usage(e))}}
	} else if e.GetRemark() > 0 {
		return nil
	}
	if result, ends := machine.ResultAt(history, i); ends {
		return &input{Answer: e.GetCall().GetId(), answer: answerOf(result)}
	}
	switch decided, cancelled := e.GetApprovalResolved(), e.GetRunEnding().GetCancellation(); {
	case decided != nil && decided.GetDecision() != eventv1.Decision_DECISION_WITHDRAWN:
		return &input{Decide: asker(e), Decision: wordOf(decided.GetDecision(), "DECISION_"), By: decided.GetApprover(), Comment: decided.GetComment(), Data: raw(decided.GetData())}
	case e.GetAgentRecalled() != nil:
		return &input{Recall: e.GetStep(), Messages: each(e.GetAgentRecalled().GetMessages(), messageOf), Unchanged: e.GetAgentRecalled().GetUnchanged()}
	case e.GetAgentSteered() != nil:
		return &input{Steer: e.GetAgent(), Comment: e.GetAgentSteered().GetText()}
	case e.GetSignalReceived() != nil:
		return &input{Signal: e.GetSignalReceived().GetEvent(), Data: raw(e.GetSignalReceived().GetPayload())}
	case cancelled != nil:
		return &input{Control: "cancel", Comment: cancelled.GetReason(), Force: cancelled.GetForce()}
	case e.GetRunPaused() != nil:
		return &input{Control: "pause"}
	case e.GetRunResumed() != nil:
		return &input{Control: "resume"}
	default:
		return nil
	}
}

// choreOf names the chore whose end an event is, or is empty. That of a call which a worker took from its
// queue has the call's id. talker is the step that asked last for the conversation which the event is about.
func choreOf(e *eventv1.Event, queued bool, talker string) string {
	switch {
	case e.GetSlotGranted() != nil:
		return slotChore(talker, true)
	case e.GetSlotReleased() != nil && talker != "":
		return slotChore(talker, false)
	case e.GetToolStarted() != nil && queued:
		return e.GetCall().GetId()
	default:
		return ""
	}
}

// slotChore takes the step whose conversation the slot is for, if any. Its agent may have several.
func slotChore(step string, grants bool) string {
	switch {
	case step == "":
		return "grant the slot"
	case grants:
		return "open the conversation of " + step
	default:
		return "store the conversation of " + step
	}
}

// asker names an approval by what it is about, since its id changes with every edit above it.
func asker(e *eventv1.Event) string {
	return cmp.Or(e.GetCall().GetId(), e.GetStep())
}

func answerOf(result machine.Result) answer {
	a := answer{Result: raw(cmp.Or(result.Value, result.Exit.GetResult())), Error: failureOf(result.Failure.GetError()), Usage: usageOf(result.Usage)}
	a.Attachments = filesOf(slices.Concat(result.Attachments, result.Exit.GetAttachments()))
	if step := result.Failure.GetError().GetStep(); step != result.Ticket.GetStep() {
		a.Thrown = step
	}
	switch failed := result.Failure; {
	case result.Completion != nil:
		said := result.Completion.GetMessage()
		a.Model, a.message, a.Finish = said.GetModel(), messageOf(said), wordOf(result.Completion.GetFinishReason(), "FINISH_REASON_")
		a.Role = ""
	case result.Exit != nil:
		a.ExitCode, a.Stdout, a.Stderr = new(result.Exit.GetCode()), string(result.Exit.GetStdout()), string(result.Exit.GetStderr())
	case result.CutOff():
		a.Cause = "crash"
	case failed.GetDeferred():
		a.Cause = "limit"
	case failed.GetTransient():
		a.Cause = "passing"
	case failed.GetToolError():
		a.Cause = "tool"
	}
	return a
}

// result returns the answer in the form that a call's own takes, whatever the call was when it was recorded.
func (a answer) result(call machine.Call) machine.Result {
	result := machine.Result{Ticket: call.Ticket, Usage: a.Usage.proto()}
	switch files := each(a.Attachments, file.proto); {
	case a.Cause == "crash":
	case a.Error != nil:
		result.Failure = &effectv1.Failure{Error: a.Error.proto(), ToolError: a.Cause == "tool", Transient: a.Cause == "passing", Deferred: a.Cause == "limit"}
		result.Failure.Error.Step = a.Thrown
	case call.Model != nil:
		said := a.proto()
		said.Role, said.Model = modelv1.Role_ROLE_ASSISTANT, a.Model
		finish := modelv1.FinishReason_value["FINISH_REASON_"+strings.ToUpper(a.Finish)]
		result.Completion = &gatewayv1.Completion{Message: said, FinishReason: modelv1.FinishReason(finish)}
	case a.ExitCode != nil, call.Command != nil && (a.Result == nil || call.Talks()):
		result.Exit = &brokerv1.Exit{Code: *cmp.Or(a.ExitCode, new(int32)), Stdout: []byte(a.Stdout), Stderr: []byte(a.Stderr), Attachments: files, Result: value(a.Result)}
	default:
		result.Value, result.Attachments = cmp.Or(value(a.Result), &corev1.Json{Text: jsontext.Null}), files
	}
	return result
}
