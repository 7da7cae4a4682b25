// Package outgoing decides what of an event leaves the mesh. Every stored event passes through Event
// on its way out, whichever way that is.
package outgoing

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/redact"
)

// inlineLimit is the size past which an event is sent as a reference.
const inlineLimit = 64 << 10

// Form says what becomes of a large event.
type Form int

const (
	// Bounded puts a reference in place of its payload.
	Bounded Form = iota
	// Whole keeps it, for a caller who asked for that one event.
	Whole
)

// Event makes e fit to be sent, in place, and returns it.
func Event(e *eventv1.Event, redactor *redact.Redactor, form Form) *eventv1.Event {
	if size := proto.Size(redactor.Event(e)); size > inlineLimit && form == Bounded {
		e.Payload = &eventv1.Event_Reference{Reference: &eventv1.Reference{Size: int64(size)}}
		// A payload of a kind newer than this build is among the unknown fields.
		e.ProtoReflect().SetUnknown(nil)
	}
	return e
}

var typeField = new(eventv1.Event).ProtoReflect().Descriptor().Fields().ByName("type").Number()

// Encoded is Event, in the Bounded form, from bytes to bytes. One that needs no change is not decoded.
func Encoded(stored []byte, redactor *redact.Redactor) (data []byte, eventType string, err error) {
	for rest := stored; redactor == nil && len(stored) <= inlineLimit; {
		number, kind, size := protowire.ConsumeField(rest)
		if size < 0 {
			break
		} else if number == typeField && kind == protowire.BytesType {
			eventType, _ = protowire.ConsumeString(rest[protowire.SizeTag(number):])
			return stored, eventType, nil
		}
		rest = rest[size:]
	}
	e := &eventv1.Event{}
	if err := proto.Unmarshal(stored, e); err != nil {
		return nil, "", err
	}
	data, err = proto.Marshal(Event(e, redactor, Bounded))
	return data, e.GetType(), err
}
