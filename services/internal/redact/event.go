package redact

import (
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// Event redacts a stored event in place, and returns it. Deltas go through a Sieve instead.
func (r *Redactor) Event(e *eventv1.Event) *eventv1.Event {
	if r == nil {
		return e
	}
	p, reflected := &pass{Redactor: r, all: r.hidesType(e.GetType()), step: e.GetStep(), fresh: e.GetAgentMessage() != nil}, e.ProtoReflect()
	if payload := reflected.WhichOneof(reflected.Descriptor().Oneofs().ByName("payload")); payload != nil {
		p.message(reflected.Get(payload).Message().Interface())
	}
	p.places(e)
	e.Redacted = p.changed || len(reflected.GetUnknown()) > 0
	reflected.SetUnknown(nil)
	return e
}

// places applies the paths to each value that is a run's input, output or metadata, or a step's output.
func (p *pass) places(e *eventv1.Event) {
	p.place(e.GetRunStarted().GetInput(), p.paths.below(Input))
	p.place(e.GetRunCompleted().GetOutput(), p.paths.below(Output))
	p.place(e.GetRunMetadata().GetChanges(), p.paths.below(Metadata))
	if tool := event.Tool(e); tool.GetChildRunId() != "" {
		p.place(tool.GetArguments(), append(p.paths.below(Input), p.paths.below(Arguments, idOf(e.GetStep()))...))
	}
	output := p.paths.ofStep(e.GetStep())
	p.place(e.GetStepCompleted().GetOutput(), output)
	p.place(e.GetAgentIteration().GetReport(), output.below("report"))
	if asked := e.GetApprovalRequested(); asked.GetKind() == "review" {
		p.place(asked.GetPayload(), output)
	}
	// A declaration has copies of what the step's other events do, under other names.
	if declared := e.GetStepDeclared().GetDefinition(); declared != nil && len(p.paths)+len(p.events) > 0 {
		p.set(&declared.Text, markJSON)
	}
	p.place(e.GetSandboxCommandCompleted().GetResult(), output)
	if e.GetAgent() != "" {
		return
	}
	p.place(e.GetToolCompleted().GetResult(), output)
	if resolved := e.GetApprovalResolved(); resolved != nil {
		p.place(resolved.GetData(), output.below("data"))
		if resolved.GetComment() != "" && output.below("comment").endHere() {
			p.set(&resolved.Comment, Mark)
		}
	}
}

// Run returns a run with each part redacted as the event that it comes from is. It changes no run.
func (r *Redactor) Run(run *runv1.Run) *runv1.Run {
	if r = r.With(run.GetRedaction()); r == nil || run == nil {
		return run
	}
	run = proto.CloneOf(run)
	r.part("run.started", run.GetInput()).place(run.GetInput(), r.paths.below(Input))
	r.part("run.completed", run.GetOutput()).place(run.GetOutput(), r.paths.below(Output))
	r.part("run.failed", run.GetError())
	run.Metadata = r.Metadata(run.GetMetadata())
	return run
}

// Metadata returns a run's metadata, which may be nil, as readers see it.
func (r *Redactor) Metadata(metadata *corev1.Json) *corev1.Json {
	if r == nil || metadata == nil {
		return metadata
	}
	at := r.paths.below(Metadata)
	// It stays an object, whose keys the next change is merged with.
	if r.hidesType("run.metadata") || at.endHere() {
		at = paths{{AnyKey}}
	}
	return &corev1.Json{Text: r.value(metadata.GetText(), at)}
}

// Said returns a message of an agent's conversation as readers see it. The agent's step may be unknown.
// It changes no message.
func (r *Redactor) Said(message *modelv1.Message, step string) *modelv1.Message {
	if r == nil {
		return message
	}
	message = proto.CloneOf(message)
	p := &pass{Redactor: r, step: step, all: r.hidesType("agent.recalled", "agent.compacted")}
	switch message.GetRole() {
	case modelv1.Role_ROLE_TOOL:
		p.all = p.all || r.hidesType("tool.completed", "tool.failed", "tool.hooked")
	case modelv1.Role_ROLE_SYSTEM:
		p.all = p.all || r.hidesType("agent.prepared")
	}
	p.message(message)
	return message
}

// Part redacts in place a message that comes from an event of a type.
func (r *Redactor) Part(eventType string, part proto.Message) {
	if r != nil {
		r.part(eventType, part)
	}
}

func (r *Redactor) part(eventType string, part proto.Message) *pass {
	p := &pass{Redactor: r, all: r.hidesType(eventType)}
	p.message(part)
	return p
}
