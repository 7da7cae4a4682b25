package event

import (
	"cmp"
	"math"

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

// Sum returns two usages together. Either may be nil.
func Sum(a, b *corev1.Usage) *corev1.Usage {
	return &corev1.Usage{
		InputTokens:      a.GetInputTokens() + b.GetInputTokens(),
		OutputTokens:     a.GetOutputTokens() + b.GetOutputTokens(),
		CacheReadTokens:  a.GetCacheReadTokens() + b.GetCacheReadTokens(),
		CacheWriteTokens: a.GetCacheWriteTokens() + b.GetCacheWriteTokens(),
		// Whole billionths of a dollar, so that 0.1 and 0.2 make 0.3.
		CostUsd: math.Round((a.GetCostUsd()+b.GetCostUsd())*1e9) / 1e9,
	}
}

// EndsCall reports whether an event ends a call's last attempt.
func EndsCall(e *eventv1.Event) bool {
	if failure := Failure(e); failure != nil {
		return failure.GetRetryTime() == nil && !failure.GetAsking()
	}
	return e.GetModelCompleted() != nil || e.GetToolCompleted() != nil || e.GetSandboxCommandCompleted() != nil
}
