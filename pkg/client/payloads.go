package client

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

func payloads(event protoreflect.Message) protoreflect.OneofDescriptor {
	return event.Descriptor().Oneofs().ByName("payload")
}

// payloadOf returns nil for a payload that this build does not know.
func payloadOf(event *eventv1.Event) proto.Message {
	message := event.ProtoReflect()
	field := message.WhichOneof(payloads(message))
	if field == nil {
		return nil
	}
	return message.Get(field).Message().Interface()
}

func admits(pattern, eventType string) bool {
	domain, wild := strings.CutSuffix(pattern, ".*")
	return pattern == "*" || pattern == eventType || wild && strings.HasPrefix(eventType, domain+".")
}

// customPattern matches the patterns that fit some event of a user's own.
var customPattern = regexp.MustCompile(`^(\*|custom(\.[^.*]+)*\.(\*|[^.*]+))$`)

// checkPattern refuses a listener that would wait for ever without a word.
func checkPattern(pattern string, fits func(payload proto.Message) bool) error {
	var offered []string
	event := new(eventv1.Event).ProtoReflect()
	fields := payloads(event).Fields()
	for i := range fields.Len() {
		// The payload agent_turn_started goes with the type agent.turn_started.
		domain, name, named := strings.Cut(string(fields.Get(i).Name()), "_")
		if admitted := named && admits(pattern, domain+"."+name) || domain == "custom" && customPattern.MatchString(pattern); !admitted {
			continue
		}
		payload := event.Get(fields.Get(i)).Message().Interface()
		if fits(payload) {
			return nil
		}
		offered = append(offered, fmt.Sprintf("%T", payload))
	}
	if len(offered) == 0 {
		return fmt.Errorf("a listener's pattern %q fits no type of event; write it like step.completed, custom.NAME, step.* or *", pattern)
	}
	slices.Sort(offered)
	return fmt.Errorf("a listener of %q takes a payload that no such event has; take %s", pattern, strings.Join(slices.Compact(offered), " or "))
}
