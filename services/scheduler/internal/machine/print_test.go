package machine_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

func (p *player) showEvent(event *eventv1.Event) {
	if !p.showsScopes && event.GetAgentSpawned() != nil {
		event = proto.CloneOf(event)
		spawned := event.GetAgentSpawned()
		spawned.Scopes, spawned.DelegateScopes, spawned.ExpireTime, spawned.Depth = nil, nil, nil, 0
	}
	message := event.ProtoReflect()
	payload := message.Get(message.WhichOneof(message.Descriptor().Oneofs().ByName("payload"))).Message()
	subject := event.GetStep()
	if event.GetCall() != nil {
		subject = nameOf(event.GetCall())
	}
	p.print(strconv.FormatInt(event.GetSeq(), 10), event.GetType(), subject, brief(payload))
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
	if call.Tool != nil {
		p.print(brief(call.Tool.ProtoReflect()))
	}
	if call.Worker != nil {
		p.print(call.Worker.Tool, call.Worker.Arguments.GetText())
	}
	p.showMessages(call.Model.GetPrompt().GetMessages())
	if tools := call.Model.GetPrompt().GetTools(); len(tools) > 0 {
		words := []string{"tools:"}
		for _, tool := range tools {
			words = append(words, tool.GetName())
		}
		p.print(words...)
	}
}

func (p *player) showChore(id string) {
	for _, chore := range p.state.Pending().Chores {
		if chore.ID == id {
			p.print(brief(chore.Park.ProtoReflect()), brief(chore.Snapshot.ProtoReflect()), brief(chore.CloseSandbox.ProtoReflect()))
		}
	}
}

func (p *player) showMessages(messages []*modelv1.Message) {
	for _, message := range messages {
		p.print(briefMessage(message))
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
	case *modelv1.Message:
		return "<" + briefMessage(known) + ">"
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
	case []byte:
		return quoted(string(value))
	case string:
		return quoted(value)
	default:
		return fmt.Sprint(value)
	}
	return "[" + strings.Join(items, " ") + "]"
}

// briefMessage marks an error result with !.
func briefMessage(message *modelv1.Message) string {
	words := []string{strings.ToLower(strings.TrimPrefix(message.GetRole().String(), "ROLE_")) + ":"}
	for _, part := range message.GetParts() {
		switch call, result := part.GetToolCall(), part.GetToolResult(); {
		case call != nil:
			words = append(words, call.GetName()+cmp.Or(call.GetMalformedArguments(), call.GetArguments().GetText()))
		case result != nil:
			words = append(words, result.GetName()+map[bool]string{false: "=", true: "!"}[result.GetIsError()]+quoted(result.GetText()))
			for _, media := range result.GetMedia() {
				words = append(words, brief(media.ProtoReflect()))
			}
		case part.GetMedia() != nil:
			words = append(words, brief(part.GetMedia().ProtoReflect()))
		default:
			words = append(words, quoted(part.GetText()))
		}
	}
	return strings.Join(words, " ")
}

func quoted(text string) string {
	if strconv.CanBackquote(text) {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}
