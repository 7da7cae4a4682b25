package progress

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// commandResult is the output of a `run` step, and the result of run_code.
type commandResult struct {
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	ExitCode *int   `json:"exit_code"`
}

func asCommandResult(value *corev1.Json) (result commandResult, ok bool) {
	err := json.Unmarshal([]byte(value.GetText()), &result)
	return result, err == nil && result.ExitCode != nil
}

// toolResult reads any tool's result as if a command had printed it.
func toolResult(tool *eventv1.ToolCompleted) commandResult {
	result, ok := asCommandResult(tool.GetResult())
	if !ok {
		result = commandResult{Stdout: tool.GetResult().GetText()}
	}
	return result
}

// toolTrouble says how a tool that ran to its end went wrong, if it did.
func toolTrouble(tool *eventv1.ToolCompleted, result commandResult) string {
	switch {
	case result.ExitCode != nil && *result.ExitCode != 0:
		return fmt.Sprintf("exit code %d", *result.ExitCode)
	case tool.GetOutcome() != eventv1.Outcome_OUTCOME_SUCCEEDED:
		return "tool error"
	default:
		return ""
	}
}

// toolInput splits a call into a short label and, for run_code, the code.
func toolInput(tool *eventv1.ToolStarted) (label, code string) {
	var arguments struct{ Language, Code string }
	if tool.GetName() == "run_code" && json.Unmarshal([]byte(tool.GetArguments().GetText()), &arguments) == nil && arguments.Code != "" {
		return terminal.Line(arguments.Language), arguments.Code
	}
	const longest = 200
	return terminal.Line(fmt.Sprintf("%.*s", longest, tool.GetArguments().GetText())), ""
}

// answer returns the text of an assistant's message.
func answer(event *eventv1.Event) (text string, ok bool) {
	message := event.GetAgentMessage().GetMessage()
	var parts strings.Builder
	for _, part := range message.GetParts() {
		parts.WriteString(part.GetText())
	}
	return parts.String(), message.GetRole() == modelv1.Role_ROLE_ASSISTANT
}

// callFailure returns the payload of model.failed, tool.failed or sandbox.command_failed.
func callFailure(event *eventv1.Event) *eventv1.CallFailed {
	return cmp.Or(event.GetModelFailed(), event.GetToolFailed(), event.GetSandboxCommandFailed())
}

// setback words a failed attempt, and says when the next one is due.
func setback(event *eventv1.Event) string {
	failed := callFailure(event)
	message := terminal.Line(failed.GetError().GetMessage())
	if failed.GetRetryTime() == nil {
		return message
	}
	wait := failed.GetRetryTime().AsTime().Sub(event.GetTime().AsTime())
	when := "now"
	if wait > 0 {
		when = "in " + terminal.Duration(wait)
	}
	return fmt.Sprintf("attempt %d failed, trying again %s: %s", event.GetCall().GetAttempt(), when, message)
}

// earlyStop names the reason for which an agent stopped, unless it simply answered or failed.
func earlyStop(agent *eventv1.AgentSettled) string {
	if reason := agent.GetStopReason(); reason != "text" && reason != "error" {
		return "stopped early: " + terminal.Line(reason)
	}
	return ""
}

func took(duration *durationpb.Duration) string {
	return terminal.Duration(duration.AsDuration())
}
