// Package fault builds the errors that runs record.
package fault

import (
	"fmt"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
)

// Code is an error's stable name.
type Code string

// The codes.
const (
	Failed         Code = "failed"
	ExitStatus     Code = "exit_status"
	Timeout        Code = "timeout"
	Expression     Code = "expression"
	ToolFailed     Code = "tool_failed"
	ModelFailed    Code = "model_failed"
	TooLarge       Code = "too_large"
	Interrupted    Code = "interrupted"
	Rejected       Code = "rejected"
	Cancelled      Code = "cancelled"
	InvalidInput   Code = "invalid_input"
	InvalidOutput  Code = "invalid_output"
	Denied         Code = "denied"
	BudgetExceeded Code = "budget_exceeded"
)

// Subsystem is a service that an engine error can name.
type Subsystem string

// The subsystems.
const (
	Scheduler     Subsystem = "scheduler"
	ModelGateway  Subsystem = "model-gateway"
	SandboxBroker Subsystem = "sandbox-broker"
)

// The kinds of error.
const (
	KindWorkflow = "workflow"
	KindEngine   = "engine"
)

// longestMessage bounds an error, which may quote a provider or a command at any length.
const longestMessage = 4 << 10

// Workflow returns an error that is the workflow's author's to fix.
func Workflow(code Code, format string, args ...any) *corev1.Error {
	message := fmt.Sprintf(format, args...)
	if len(message) > longestMessage {
		message = message[:longestMessage] + "…"
	}
	return &corev1.Error{Kind: KindWorkflow, Code: string(code), Message: strings.ToValidUTF8(message, "\ufffd")}
}

// Engine returns an error that is the operator's to fix.
func Engine(subsystem Subsystem, code Code, format string, args ...any) *corev1.Error {
	err := Workflow(code, format, args...)
	err.Kind, err.Subsystem = KindEngine, string(subsystem)
	return err
}
