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
		result = commandResult{Stdout: terminal.Unquoted(tool.GetResult().GetText())}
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

// toolInput splits a call into a short label and, for run_code or a coding agent's shell, the code.
func toolInput(tool *eventv1.ToolStarted) (label, code string) {
	if tool.GetChildRunId() != "" {
		return "as " + terminal.Line(tool.GetChildRunId()), ""
	}
	var given struct {
		Language, Code, Agent, Question, To, Path, Command, Description string

		File    string `json:"file_path"`
		Changes []struct{ Path string }
	}
	arguments := tool.GetArguments().GetText()
	_ = json.Unmarshal([]byte(arguments), &given)
	if tool.GetName() == "run_code" && given.Code != "" {
		return terminal.Line(given.Language), given.Code
	}
	if (tool.GetName() == "Bash" || tool.GetName() == "exec_command") && given.Command != "" {
		return clipped(given.Description), given.Command
	}
	var patched []string
	for _, change := range given.Changes {
		patched = append(patched, change.Path)
	}
	// The events that follow a built-in tool's call tell the rest of its arguments, and a file's content is too long for a label.
	subject := map[string]string{
		"delegate": given.Agent, "ask_user": given.Question, "send_message": given.To, "write_file": given.Path,
		"Read": given.File, "Edit": given.File, "Write": given.File, "Agent": given.Description, "apply_patch": strings.Join(patched, ", "),
	}
	return clipped(cmp.Or(subject[tool.GetName()], arguments)), ""
}

// clipped is the start of a text, on one line.
func clipped(text string) string {
	const longest = 200
	if start := fmt.Sprintf("%.*s", longest, text); start != text {
		return terminal.Line(start) + "…"
	}
	return terminal.Line(text)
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

const waitingForSlot = "waiting for a slot of "

// standing words an event that holds a whole run up, and is empty for any other.
func standing(event *eventv1.Event) string {
	switch {
	case event.GetInherited():
		return ""
	case event.GetRunPaused() != nil:
		return "paused"
	case event.GetRunEnding().GetCancellation() != nil:
		return "cancelling"
	case event.GetSlotRequested() != nil && conversationWait(event) == "":
		return waitingForSlot + terminal.Line(event.GetSlotRequested().GetKey())
	default:
		return ""
	}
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
