package machine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/recording"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func (p *player) result(verb, arguments string) machine.Result {
	switch verb {
	case "say":
		return answer(&modelv1.Part{Content: &modelv1.Part_Text{Text: arguments}})
	case "call":
		var parts []*modelv1.Part
		for field := range strings.FieldsSeq(arguments) {
			name, text, _ := strings.Cut(field, "=")
			asked := &modelv1.ToolCall{Id: "same", Name: name, Arguments: &corev1.Json{Text: text}}
			if _, err := jsontext.Members(text); err != nil {
				asked.Arguments.Text, asked.MalformedArguments = "{}", text
			}
			parts = append(parts, &modelv1.Part{Content: &modelv1.Part_ToolCall{ToolCall: asked}})
		}
		return answer(parts...)
	case "end":
		return machine.Result{Exit: &brokerv1.Exit{Result: &corev1.Json{Text: arguments}}}
	case "return":
		return machine.Result{Value: &corev1.Json{Text: arguments}}
	case "exit":
		var code int32
		var stdout, stderr string
		_, err := fmt.Sscanf(arguments, "%d %q %q", &code, &stdout, &stderr)
		require.NoError(p.t, err)
		return machine.Result{Exit: &brokerv1.Exit{Code: code, Stdout: []byte(stdout), Stderr: []byte(stderr)}}
	case "fail":
		how, message, _ := strings.Cut(arguments, " ")
		failure := &effectv1.Failure{Error: fault.Workflow(fault.Failed, "%s", message), Transient: how == "passing"}
		if how == "engine" {
			failure.Error = fault.Engine(fault.SandboxBroker, fault.Failed, "%s", message)
		}
		if how == "cancelled" {
			failure.Error = fault.Workflow(fault.Cancelled, "%s", message)
		}
		if how == "budget" {
			failure.Error, failure.Transient = fault.Workflow(fault.BudgetExceeded, "%s", message), true
		}
		if after, ok := strings.CutPrefix(how, "limit="); ok {
			failure.Deferred, failure.RetryAfter = true, durationpb.New(p.duration(after))
		}
		if after, ok := strings.CutPrefix(how, "after="); ok {
			failure.Transient, failure.RetryAfter = true, durationpb.New(p.duration(after))
		}
		return machine.Result{Failure: failure}
	default:
		require.Equal(p.t, "crash", verb)
		return machine.Result{}
	}
}

func answer(parts ...*modelv1.Part) machine.Result {
	return machine.Result{Completion: &gatewayv1.Completion{
		Message: &modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT, Parts: parts},
		Usage:   &corev1.Usage{InputTokens: 5, OutputTokens: 3},
	}}
}

func filesNamed(names []string) []*corev1.File {
	var files []*corev1.File
	for i, name := range names {
		kind := map[string]string{".png": "image/png", ".csv": "text/csv"}[filepath.Ext(name)]
		files = append(files, &corev1.File{Id: fmt.Sprint("file_", i+1), Name: name, MimeType: cmp.Or(kind, "text/plain"), Size: 12})
	}
	return files
}

func decisionOf(verb, id, approver, comment, data string) *eventv1.ApprovalResolved {
	decision := &eventv1.ApprovalResolved{Id: id, Approver: approver, Comment: comment, Decision: map[string]eventv1.Decision{
		"approve": eventv1.Decision_DECISION_APPROVED, "reject": eventv1.Decision_DECISION_REJECTED, "revise": eventv1.Decision_DECISION_REVISED,
	}[verb]}
	if data != "" {
		decision.Data = &corev1.Json{Text: data}
	}
	return decision
}

// converse does the pending chore that reads a conversation, or else the one that leaves one.
func (p *player) converse(recall bool) []*eventv1.Event {
	for _, chore := range p.state.Pending().Chores {
		switch work := chore.Conversation; {
		case work == nil || work.Recall != recall:
		case work.Recall:
			return p.state.Recall(work.Slot.Ticket, p.stored[work.Slot.Key], p.now)
		case !work.Slot.Want:
			if work.Save != nil {
				p.stored[work.Slot.Key] = *work.Save
				p.print("stored as version", fmt.Sprint(work.Save.Version))
				p.showMessages(work.Save.Messages)
			}
			return p.state.Released(work.Slot.Ticket, p.now)
		}
	}
	require.FailNow(p.t, "no conversation is to be read or left")
	return nil
}

// ticket reads a number, or else finds the first slot that is wanted.
func (p *player) ticket(text string) int64 {
	for _, chore := range p.state.Pending().Chores {
		slot := chore.Slot
		if work := chore.Conversation; work != nil && !work.Recall {
			slot = work.Slot
		}
		if text == "" && slot != nil && slot.Want {
			return slot.Ticket
		}
	}
	ticket, err := strconv.ParseInt(text, 10, 64)
	require.NoError(p.t, err)
	return ticket
}

// approval takes a dash for the first that is pending.
func (p *player) approval(id string) string {
	for _, wait := range p.state.Summary().GetWaitingOn() {
		if id == "-" && wait.GetKind() == "approval" {
			return wait.GetName()
		}
	}
	return id
}

func (p *player) edit(arguments string) {
	var old, replacement string
	_, err := fmt.Sscanf(arguments, "%q %q", &old, &replacement)
	require.NoError(p.t, err)
	require.Contains(p.t, p.edited, old)
	p.edited = strings.Replace(p.edited, old, replacement, 1)
}

// fork reports whether the new run was made. Its inherited events are not printed.
func (p *player) fork(fork *machine.Fork, options string) bool {
	history := p.history()
	asked := struct {
		*machine.Fork
		Input json.RawMessage
		Model string
	}{Fork: fork, Input: json.RawMessage(history[0].GetRunStarted().GetInput().GetText())}
	require.NoError(p.t, json.Unmarshal([]byte(cmp.Or(options, "{}")), &asked))
	source := p.edited
	definition, err := workflow.Parse(source, p.limits, nil)
	require.NoError(p.t, err)
	fork.Definition, p.edited = p.definition, p.source

	state, started := machine.New(definition, p.limits), &eventv1.RunStarted{Input: &corev1.Json{Text: string(asked.Input)}, Model: asked.Model}
	events, err := state.Fork("acme", fmt.Sprint("run_", p.runs+1), started, history, fork, p.now)
	if err != nil {
		p.print("refused:", err.Error())
		return false
	}
	p.state, p.definition, p.source, p.edited, p.journal, p.runs = state, definition, source, source, nil, p.runs+1
	p.commit(events)
	return true
}

// tell has a line heard twice, as after a change of scheduler.
func (p *player) tell(call, line string) {
	p.said++
	said := &brokerv1.ConverseResponse{Number: p.said, Line: line, Checkpoint: p.checkpoint, Usage: p.spent}
	remark := &machine.Remark{Ticket: p.call(call).Ticket, ConverseResponse: said}
	p.checkpoint, p.spent, p.remarks = nil, nil, append(p.remarks, remark)
	p.commit(p.state.Hear(remark, p.now))
	require.Empty(p.t, p.state.Hear(remark, p.now))
}

func (p *player) showReplies() {
	p.remarks = slices.DeleteFunc(p.remarks, func(remark *machine.Remark) bool {
		line, known := p.state.Reply(remark)
		if line != "" {
			p.print("reply:", line)
		}
		return known || !p.state.Awaits(remark.Ticket)
	})
}

// record checks that the run replays.
func (p *player) record() {
	_, warning, err := recording.Record(p.definition, p.history(), nil, p.limits)
	require.NoError(p.t, err)
	p.print("recorded", warning)
}

func (p *player) history() (events []*eventv1.Event) {
	for _, data := range p.journal {
		events = append(events, &eventv1.Event{})
		require.NoError(p.t, proto.Unmarshal(data, events[len(events)-1]))
	}
	return events
}
