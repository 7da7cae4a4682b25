package redact

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
)

// labels are the text fields that say what something is, and hold none of a run's data. They are all
// the text that stays in an event of a hidden type, so a field that is added later is hidden.
var labels = []protoreflect.Name{
	"action", "agent", "approver", "approvers", "broker", "previous_broker", "call_id", "capabilities", "child_run_id", "code", "delegate_scopes", "did", "digest", "file_id", "id", "kind",
	"level", "mime_type", "model", "name", "parent", "phase", "pins", "principal", "provider", "purpose", "queue", "requested_model", "root_run_id", "run_id",
	"scopes", "session", "step", "stop_reason", "strategy", "subsystem", "tool", "version", "worker", "workflow",
}

// pass goes through one message, and changes it in place.
type pass struct {
	*Redactor
	// all hides the whole content, and not only what the keys name.
	all bool
	// step is the path of the step that the message is about, if any.
	step string
	// fresh is set when the message is being said, and so is no copy from a history.
	fresh   bool
	changed bool
}

func (p *pass) set(field *string, hidden string) {
	p.changed = p.changed || hidden != *field
	*field = hidden
}

// place hides what some paths name in a value, which may be nil.
func (p *pass) place(value *corev1.Json, at paths) {
	if value != nil && len(at) > 0 {
		p.set(&value.Text, p.value(value.GetText(), at))
	}
}

func (p *pass) message(m proto.Message) {
	reflected := m.ProtoReflect()
	if !reflected.IsValid() {
		return
	}
	// What a newer build wrote cannot be looked into.
	if len(reflected.GetUnknown()) > 0 {
		reflected.SetUnknown(nil)
		p.changed = true
	}
	if !p.all && p.copiesHidden(m) {
		p.all = true
		defer func() { p.all = false }()
	}
	switch known := m.(type) {
	case *corev1.Redaction:
	case *corev1.Json:
		if p.set(&known.Text, p.value(known.GetText(), nil)); p.all {
			p.set(&known.Text, markJSON)
		}
	case *modelv1.ContentReference:
		// With the rest of a prompt in view, its digest would confirm a guess at what is hidden.
		p.set(&known.Digest, "")
	default:
		reflected.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
			p.field(reflected, field, value)
			return true
		})
	}
}

// copiesHidden reports whether a message has, with no key before it, what is hidden in another place.
func (p *pass) copiesHidden(m proto.Message) bool {
	switch known := m.(type) {
	case *modelv1.Message:
		return p.hidesType("agent.message") || known.GetRole() == modelv1.Role_ROLE_ASSISTANT &&
			(p.hidesKey(textKey) || p.paths.enter(p.step) || !p.fresh && p.paths.below(answers).endHere())
	case *corev1.Error:
		return p.paths.enter(cmp.Or(known.GetStep(), p.step)) || known.GetCode() == string(fault.ExitStatus) && p.hidesPrinted()
	default:
		return false
	}
}

func (p *pass) field(owner protoreflect.Message, field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch {
	case slices.Contains(labels, field.Name()) && (field.IsMap() || field.Kind() == protoreflect.StringKind):
	case field.IsMap():
		value.Map().Range(func(key protoreflect.MapKey, entry protoreflect.Value) bool {
			value.Map().Set(key, p.item(entry, p.all || p.hidesKey(key.String())))
			return true
		})
	case field.IsList():
		for i := range value.List().Len() {
			value.List().Set(i, p.item(value.List().Get(i), p.all))
		}
	default:
		owner.Set(field, p.item(value, p.all))
	}
}

func (p *pass) item(value protoreflect.Value, whole bool) protoreflect.Value {
	switch content := value.Interface().(type) {
	case protoreflect.Message:
		p.message(content.Interface())
	case string:
		if whole {
			p.set(&content, Mark)
		} else {
			p.set(&content, p.Text(content))
		}
		return protoreflect.ValueOfString(content)
	case []byte:
		if whole {
			p.changed = true
			return protoreflect.ValueOfBytes(nil)
		}
	}
	return value
}
