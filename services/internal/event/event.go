// Package event holds the rules about events that their writers and readers share.
package event

import (
	"reflect"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

// TypeOf returns the type that goes with an event's payload: agent_turn_started is
// "agent.turn_started". It is empty for a payload that this build does not know.
func TypeOf(e *eventv1.Event) string {
	if custom := e.GetCustom(); custom != nil {
		return "custom." + custom.GetName()
	}
	kind := reflect.TypeOf(e.GetPayload())
	if known, ok := typeNames.Load(kind); ok {
		return known.(string)
	}
	message := e.ProtoReflect()
	field := message.WhichOneof(message.Descriptor().Oneofs().ByName("payload"))
	if field == nil {
		return ""
	}
	name := strings.Replace(string(field.Name()), "_", ".", 1)
	typeNames.Store(kind, name)
	return name
}

// typeNames has what TypeOf has found, by the Go type of the payload.
var typeNames sync.Map

// Final reports whether a run with this status has had its last event.
func Final(status runv1.RunStatus) bool {
	return status == runv1.RunStatus_RUN_STATUS_COMPLETED ||
		status == runv1.RunStatus_RUN_STATUS_FAILED ||
		status == runv1.RunStatus_RUN_STATUS_CANCELLED
}

// Grant returns what an agent.spawned gives its agent.
func Grant(e *eventv1.Event) *corev1.Grant {
	spawned := e.GetAgentSpawned()
	return &corev1.Grant{
		RunId: e.GetRunId(), Agent: e.GetAgent(), Name: spawned.GetName(), Offline: spawned.GetOffline(),
		Scopes: spawned.GetScopes(), DelegateScopes: spawned.GetDelegateScopes(), ExpireTime: spawned.GetExpireTime(), Depth: spawned.GetDepth(),
	}
}

// Word returns an enum's value as labels and attributes have it: OUTCOME_TOOL_ERROR is "tool_error".
func Word(value protoreflect.Enum) string {
	values := value.Descriptor().Values()
	named := values.ByNumber(value.Number())
	if named == nil {
		return "unknown"
	}
	prefix := strings.TrimSuffix(string(values.ByNumber(0).Name()), "UNSPECIFIED")
	return strings.ToLower(strings.TrimPrefix(string(named.Name()), prefix))
}
