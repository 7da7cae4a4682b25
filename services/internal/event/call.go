package event

import (
	"cmp"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// Tool returns the payload of tool.queued or tool.started, or nil.
func Tool(e *eventv1.Event) *eventv1.ToolStarted {
	return cmp.Or(e.GetToolQueued(), e.GetToolStarted())
}

// Failure returns the payload of model.failed, tool.failed or sandbox.command_failed, or nil.
func Failure(e *eventv1.Event) *eventv1.CallFailed {
	return cmp.Or(e.GetModelFailed(), e.GetToolFailed(), e.GetSandboxCommandFailed())
}

// Usage returns what an attempt consumed, if the event is the end of one, or nil.
func Usage(e *eventv1.Event) *corev1.Usage {
	return cmp.Or(e.GetModelCompleted().GetUsage(), e.GetToolCompleted().GetUsage(), e.GetSandboxCommandCompleted().GetUsage(), Failure(e).GetUsage())
}
