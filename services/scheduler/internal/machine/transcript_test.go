package machine_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the transcripts in testdata with what the machine does now")

// TestTranscripts plays each file of testdata: a workflow, a line of dashes, and then commands,
// each followed by the events that it causes and the effects that are then pending.
//
//	> start INPUT [attachment's name]…
//	> say CALL TEXT                 the model answers
//	> call CALL TOOL=ARGUMENTS…     the model asks for tools
//	> exit CALL CODE "OUT" "ERR"    a command ends
//	> fail CALL lasting|passing|engine|budget|after=DURATION|limit=DURATION MESSAGE
//	> crash CALL                    the attempt is gone
//	> return CALL JSON              a tool or a child run answers
//	> assign CALL                   a worker takes it
//	> signal EVENT PAYLOAD [KEY]
//	> approve|reject ID WHO [COMMENT]
//	> cancel [force], pause, resume
//	> grant TICKET                  a slot is free
//	> wait DURATION
//	> show CALL                     prints the request
//	> payer CALL                    prints who pays for it, and a model call's options
//	> spend IN OUT DOLLARS          the next result consumed this, and has a record if a model's
//
// CALL is ID#ATTEMPT. After every command the state must equal the one folded from the journal.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			require.NoError(t, err)
			source, script, _ := strings.Cut(string(want), "----\n")

			p := newPlayer(t, source)
			p.out.WriteString(source + "----\n")
			for line := range strings.Lines(script) {
				if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ">") || line == "\n" {
					p.out.WriteString(line)
				}
				if command, ok := strings.CutPrefix(strings.TrimSpace(line), "> "); ok {
					p.play(command)
				}
			}
			if *rewrite {
				require.NoError(t, os.WriteFile(file, []byte(p.out.String()), 0o644))
				return
			}
			assert.Equal(t, string(want), p.out.String(), "run with -rewrite, and review the diff")
		})
	}
}

var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

type player struct {
	t          *testing.T
	definition *workflow.Workflow
	limits     config.Limits
	state      *machine.State
	journal    [][]byte
	now        time.Time
	// calls has every attempt that was ever pending, so that late results can be played.
	calls map[string]machine.Call
	// children has the child runs among them, and spent is for the next result.
	children map[string]*machine.Child
	spent    *corev1.Usage
	out      strings.Builder
}

func newPlayer(t *testing.T, source string) *player {
	limits := config.Default().Limits
	limits.StepOutput, limits.ToolResult, limits.Items = units.KiB, 150, 5
	definition, err := workflow.Parse(source, limits, nil)
	require.NoError(t, err)
	return &player{t: t, definition: definition, limits: limits, now: epoch, children: map[string]*machine.Child{}}
}

func (p *player) play(command string) {
	verb, rest, _ := strings.Cut(command, " ")
	first, rest, _ := strings.Cut(rest, " ")
	switch verb {
	case "start":
		p.start(first, strings.Fields(rest))
	case "wait":
		p.now = p.now.Add(p.duration(first))
	case "show":
		p.showRequest(p.call(first))
		return
	case "payer":
		p.showPayer(first)
		return
	case "spend":
		p.spent = &corev1.Usage{}
		_, err := fmt.Sscan(first+" "+rest, &p.spent.InputTokens, &p.spent.OutputTokens, &p.spent.CostUsd)
		require.NoError(p.t, err)
		return
	case "assign", "signal", "approve", "reject", "cancel", "pause", "resume", "grant":
		events, err := p.input(verb, first, rest)
		if p.commit(events); err != nil {
			p.print("refused:", err.Error())
		}
	default:
		result := p.result(verb, rest)
		result.Ticket = p.call(first).Ticket
		p.addSpent(&result, p.call(first))
		p.commit(p.state.Record(result, p.now))
	}
	events, _ := p.state.Advance(p.now)
	p.commit(events)
	events, _ = p.state.Advance(p.now)
	require.Empty(p.t, events, "one Advance must do all that can be done")
	p.showPending()
}

func (p *player) input(verb, first, rest string) ([]*eventv1.Event, error) {
	second, third, _ := strings.Cut(rest, " ")
	switch verb {
	case "assign":
		return p.state.Assign(p.call(first).Ticket, "w/1", p.now)
	case "signal":
		return p.state.Signal(&eventv1.SignalReceived{Event: first, Payload: &corev1.Json{Text: second}, IdempotencyKey: third}, p.now)
	case "approve", "reject":
		decision := map[string]eventv1.Decision{"approve": eventv1.Decision_DECISION_APPROVED, "reject": eventv1.Decision_DECISION_REJECTED}[verb]
		return p.state.Decide(&eventv1.ApprovalResolved{Id: first, Decision: decision, Approver: second, Comment: third}, p.now)
	case "cancel":
		return p.state.Cancel(&eventv1.Cancellation{Force: first == "force"}, p.now), nil
	case "grant":
		ticket, err := strconv.ParseInt(first, 10, 64)
		require.NoError(p.t, err)
		events, taken := p.state.Grant(ticket, p.now)
		if !taken {
			err = errors.New("the slot is not wanted")
		}
		return events, err
	default:
		return p.state.Hold(verb == "pause", "", p.now)
	}
}

func (p *player) start(input string, attachments []string) {
	p.state, p.journal, p.calls = machine.New(p.definition, p.limits), nil, map[string]machine.Call{}
	started := &eventv1.RunStarted{Input: &corev1.Json{Text: input}}
	for _, name := range attachments {
		started.Attachments = append(started.Attachments, &corev1.File{Id: "file_1", Name: name, MimeType: "text/csv", Size: 12})
	}
	p.commit(p.state.Start("acme", "run_1", started, p.now))
}

func (p *player) call(name string) machine.Call {
	require.Contains(p.t, p.calls, name)
	return p.calls[name]
}

func (p *player) duration(text string) time.Duration {
	duration, err := time.ParseDuration(text)
	require.NoError(p.t, err)
	return duration
}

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

// commit prints and stores events, and checks the live state against a fold of all that is stored.
func (p *player) commit(events []*eventv1.Event) {
	for _, event := range events {
		data, err := proto.Marshal(event)
		require.NoError(p.t, err)
		p.journal = append(p.journal, data)
		message := event.ProtoReflect()
		payload := message.Get(message.WhichOneof(message.Descriptor().Oneofs().ByName("payload"))).Message()
		subject := event.GetStep()
		if event.GetCall() != nil {
			subject = nameOf(event.GetCall())
		}
		p.print(strconv.FormatInt(event.GetSeq(), 10), event.GetType(), subject, brief(payload))
	}

	folded := machine.New(p.definition, p.limits)
	for _, data := range p.journal {
		event := &eventv1.Event{}
		require.NoError(p.t, proto.Unmarshal(data, event))
		require.NoError(p.t, folded.Fold(event))
	}
	require.Empty(p.t, machine.Diff(p.state, folded))
}

func nameOf(call *eventv1.Call) string {
	return fmt.Sprintf("%s#%d", call.GetId(), call.GetAttempt())
}

func (p *player) showPending() {
	effects := p.state.Pending()
	words := []string{"=", strings.ToLower(strings.TrimPrefix(p.state.Summary().GetStatus().String(), "RUN_STATUS_"))}
	for _, wait := range p.state.Summary().GetWaitingOn() {
		words = append(words, "on", wait.GetKind(), wait.GetName())
	}
	for _, call := range effects.Calls {
		p.calls[nameOf(call.Ticket.GetCall())] = call
		words = append(words, nameOf(call.Ticket.GetCall()))
	}
	if !effects.Timer.IsZero() {
		words = append(words, "timer in", effects.Timer.Sub(p.now).String())
	}
	for _, chore := range effects.Chores {
		words = append(words, "["+chore.ID+"]")
		if chore.Enqueue != nil {
			p.calls[nameOf(chore.Enqueue.Ticket.GetCall())] = *chore.Enqueue
		} else if chore.Child != nil {
			p.calls[nameOf(chore.Child.Ticket.GetCall())] = machine.Call{Ticket: chore.Child.Ticket}
			p.children[nameOf(chore.Child.Ticket.GetCall())] = chore.Child
		}
	}
	p.print(words...)
}

func (p *player) showRequest(call machine.Call) {
	if call.Command != nil {
		p.print(brief(call.Command.ProtoReflect()))
	}
	if call.HTTP != nil {
		p.print(brief(call.HTTP.ProtoReflect()))
	}
	for _, message := range call.Model.GetPrompt().GetMessages() {
		p.print(brief(message.ProtoReflect()))
	}
}

func (p *player) print(words ...string) {
	line := ""
	for _, word := range words {
		if word != "" && word != "{}" {
			line += " " + word
		}
	}
	p.out.WriteString(" " + line + "\n")
}

// brief is a message's set fields, with users' JSON inline.
func brief(message protoreflect.Message) string {
	switch known := message.Interface().(type) {
	case *corev1.Json:
		return known.GetText()
	case *durationpb.Duration:
		return known.AsDuration().String()
	case *timestamppb.Timestamp:
		return known.AsTime().Format("15:04:05.999")
	}
	var words []string
	for fields, i := message.Descriptor().Fields(), 0; i < fields.Len(); i++ {
		if field := fields.Get(i); message.Has(field) {
			if value := briefField(field, message.Get(field)); value != "0s" && value != "{}" {
				words = append(words, field.TextName()+"="+value)
			}
		}
	}
	return "{" + strings.Join(words, " ") + "}"
}

func briefField(field protoreflect.FieldDescriptor, value protoreflect.Value) string {
	var items []string
	switch value := value.Interface().(type) {
	case protoreflect.Message:
		return brief(value)
	case protoreflect.EnumNumber:
		return string(field.Enum().Values().ByNumber(value).Name())
	case protoreflect.List:
		for i := range value.Len() {
			items = append(items, briefField(field, value.Get(i)))
		}
	case protoreflect.Map:
		value.Range(func(key protoreflect.MapKey, item protoreflect.Value) bool {
			items = append(items, key.String()+"="+briefField(field, item))
			return true
		})
		slices.Sort(items)
	case string:
		if strconv.CanBackquote(value) {
			return "`" + value + "`"
		}
		return strconv.Quote(value)
	default:
		return fmt.Sprint(value)
	}
	return "[" + strings.Join(items, " ") + "]"
}
