package progress

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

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
	if tool.GetChildRunId() != "" {
		return "as " + terminal.Line(tool.GetChildRunId()), ""
	}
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

// consumed returns what an attempt consumed, if the event is the end of one.
func consumed(event *eventv1.Event) *corev1.Usage {
	return cmp.Or(event.GetModelCompleted().GetUsage(), event.GetToolCompleted().GetUsage(),
		event.GetSandboxCommandCompleted().GetUsage(), callFailure(event).GetUsage())
}

// fallbacks words each move along the route by which a call came to its answer.
func fallbacks(completed *eventv1.ModelCompleted) []string {
	var moves []string
	for route := completed.GetRoute(); len(route) > 1; route = route[1:] {
		moves = append(moves, terminal.Line(fmt.Sprintf("fell back from %s to %s: %s", route[0].GetModel(), route[1].GetModel(), route[0].GetError())))
	}
	return moves
}

// setback words a failed attempt, and says when the next one is due.
func setback(event *eventv1.Event) string {
	failed := callFailure(event)
	if failed.GetRetryTime() == nil {
		return terminal.Line(failed.GetError().GetMessage())
	}
	if failed.GetDeferred() {
		return fmt.Sprintf("put off, trying again %s: %s", when(event, failed.GetRetryTime()), terminal.Line(failed.GetError().GetMessage()))
	}
	return tryingAgain(event, event.GetCall().GetAttempt(), failed.GetRetryTime(), failed.GetError())
}

// retrying is setback for a whole step.
func retrying(event *eventv1.Event) string {
	retry := event.GetStepRetrying()
	return tryingAgain(event, retry.GetAttempt(), retry.GetRetryTime(), retry.GetError())
}

func tryingAgain(event *eventv1.Event, attempt int32, due *timestamppb.Timestamp, cause *corev1.Error) string {
	return fmt.Sprintf("attempt %d failed, trying again %s: %s", attempt, when(event, due), terminal.Line(cause.GetMessage()))
}

func when(event *eventv1.Event, due *timestamppb.Timestamp) string {
	if wait := due.AsTime().Sub(event.GetTime().AsTime()); wait > 0 {
		return "in " + terminal.Duration(wait)
	}
	return "now"
}

// stepDetail names a step's kind with what it was given, and what it waits for from its start.
func stepDetail(started *eventv1.StepStarted) (detail, wait string) {
	detail, input := terminal.Line(started.GetKind()), []byte(started.GetInput().GetText())
	var (
		duration string
		awaited  struct{ Event string }
	)
	switch {
	case detail == "sleep" && json.Unmarshal(input, &duration) == nil:
		return detail + " " + terminal.Line(duration), "sleeping for " + terminal.Line(duration)
	case detail == "wait" && json.Unmarshal(input, &awaited) == nil:
		return detail + " for " + terminal.Line(awaited.Event), "waiting for the event " + terminal.Line(awaited.Event)
	default:
		return detail, ""
	}
}

// stepTrouble is the message of a step's own error. The steps around it only pass that on.
func stepTrouble(event *eventv1.Event) string {
	failed, trouble := event.GetStepFailed(), ""
	if failed.GetError().GetStep() == event.GetStep() {
		trouble = terminal.Line(failed.GetError().GetMessage())
	}
	if failed.GetContinued() {
		return terminal.Facts(trouble, "the run goes on")
	}
	return trouble
}

func queued(event *eventv1.Event) string {
	if tool := event.GetToolQueued(); tool != nil {
		return "waiting for a worker of the queue " + terminal.Line(tool.GetQueue())
	}
	return ""
}

func decision(resolved *eventv1.ApprovalResolved) string {
	verb := strings.ToLower(strings.TrimPrefix(resolved.GetDecision().String(), "DECISION_"))
	if resolved.GetApprover() != "" {
		verb += " by " + resolved.GetApprover()
	}
	if resolved.GetComment() != "" {
		verb += ": " + resolved.GetComment()
	}
	return terminal.Line(verb)
}

const waitingForSlot = "waiting for a slot of "

// standing words an event that holds a whole run up, and is empty for any other.
func standing(event *eventv1.Event) string {
	switch {
	case event.GetRunPaused() != nil:
		return "paused"
	case event.GetRunEnding().GetCancellation() != nil:
		return "cancelling"
	case event.GetSlotRequested() != nil:
		return waitingForSlot + terminal.Line(event.GetSlotRequested().GetKey())
	default:
		return ""
	}
}

// earlyStop names the reason for which an agent stopped, unless it simply answered, failed or was
// cancelled.
func earlyStop(agent *eventv1.AgentSettled) string {
	if reason := agent.GetStopReason(); reason != "text" && reason != "error" && reason != "cancelled" {
		return "stopped early: " + terminal.Line(reason)
	}
	return ""
}

// ending is the payload of a step's or a run's last event.
type ending interface {
	GetDuration() *durationpb.Duration
	GetUsage() *corev1.Usage
}

// totals words how long a step or a run took, and what it consumed.
func totals(end ending) string {
	return terminal.Facts(took(end.GetDuration()), terminal.Usage(end.GetUsage()))
}

func took(duration *durationpb.Duration) string {
	return terminal.Duration(duration.AsDuration())
}
