package machine

import (
	"cmp"
	"encoding/base32"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// toolUser is a kind of step that calls tools.
type toolUser interface {
	// toolOf returns the tool of an event that starts a call, or nil.
	toolOf(s *State, e *eventv1.Event) *workflow.Tool
	// toolTimeout is how long each attempt at a call may take.
	toolTimeout(c *call) time.Duration
}

var sandboxTools = []string{workflow.RunCode, workflow.ReadFile, workflow.WriteFile, workflow.EditFile, workflow.Computer}

// usesSandbox reports whether the broker runs a tool in the sandbox. The tool may be nil.
func usesSandbox(tool *workflow.Tool) bool {
	return tool != nil && (tool.Script != "" || tool.Builtin && slices.Contains(sandboxTools, tool.Name) || tool.Server != nil && tool.Server.URL == "")
}

// repeatable reports whether a call of a tool is known to change nothing that is not rolled back.
func repeatable(tool *workflow.Tool) bool {
	switch {
	case tool.Server != nil:
		return tool.Repeatable || tool.Remote == ""
	case tool.HTTP != nil:
		return tool.HTTP.Method == "GET" || tool.HTTP.Method == "HEAD"
	default:
		return tool.Builtin && tool.Name != workflow.Computer || tool.Script != ""
	}
}

func checkArguments(tool *workflow.Tool, arguments string) error {
	if err := tool.Input.Check(arguments); err != nil {
		return fmt.Errorf("the arguments do not fit the tool's schema: %w", err)
	}
	return nil
}

// startTool completes a payload for a tool, and with it starts or queues the attempt that an event names.
func (t *transition) startTool(e *eventv1.Event, tool *workflow.Tool, started *eventv1.ToolStarted) {
	started.Name, started.Queue = tool.Name, tool.Queue
	if tool.Workflow != "" {
		started.ChildRunId = RunID(t.id, e.GetCall().GetId(), e.GetCall().GetAttempt())
	}
	if tool.Queue != "" && t.Claim != nil {
		started.Worker = t.Claim(tool.Queue, &effectv1.Ticket{Tenant: t.tenant, RunId: t.id, Call: e.GetCall()})
	}
	if e.Payload = (&eventv1.Event_ToolStarted{ToolStarted: started}); tool.Queue != "" && started.GetWorker() == "" {
		e.Payload = &eventv1.Event_ToolQueued{ToolQueued: started}
	}
	t.emit(e)
}

// RunID returns the id of the run that some values stand for.
func RunID(parts ...any) string {
	sum := digest(parts...)
	return "run_" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:15]))
}

// interpreters run the languages of run_code. Most scripts that a model calls bash also run in sh.
var interpreters = map[string][]string{
	"python": {"python3", "-u"},
	"bash":   {"sh", "-c", `command -v bash >/dev/null && exec bash "$0"; exec sh "$0"`},
}

func (s *State) toolRequest(c *call) Call {
	tool, timeout := c.tool, c.step.kind.(toolUser).toolTimeout(c)
	arguments := c.input()
	// The arguments count, because a step that is retried may come to the same place with others. A
	// revision makes new calls even with the same.
	sum := digest(cmp.Or(s.keyRunOf(c), s.id), c.id(), arguments.GetText(), c.step.nearestReview().seq)
	key := hex.EncodeToString(sum[:16])
	switch {
	case tool.HTTP != nil:
		return Call{HTTP: &brokerv1.HttpCall{
			Method: tool.HTTP.Method, Url: tool.HTTP.URL, Headers: tool.HTTP.Headers, Identity: tool.Identity,
			Arguments: arguments, IdempotencyKey: key, Timeout: durationpb.New(timeout),
		}}
	case tool.Queue != "":
		worker := &WorkerCall{
			Queue: tool.Queue, Tool: tool.Name, Arguments: arguments, IdempotencyKey: key, Worker: event.Tool(c.start).GetWorker(), Timeout: timeout,
			Attachments: slices.Clip(s.files), Identity: tool.Identity,
		}
		if tool.UsesSandbox {
			worker.Sandbox = s.sandboxSpec(s.sandboxFor(c.step, c.start))
		}
		return Call{Worker: worker}
	case tool.Script != "":
		return s.inSandbox(c, &brokerv1.Command{Interpreter: []string{"sh", "-e"}, Script: tool.Script, Stdin: []byte(arguments.GetText()), Timeout: durationpb.New(timeout)})
	case tool.Builtin && tool.Name == workflow.RunCode:
		program := c.arguments()
		return s.inSandbox(c, &brokerv1.Command{Interpreter: interpreters[program.text("language")], Script: program.text("code"), Timeout: durationpb.New(timeout)})
	}
	request := &brokerv1.ToolCall{Arguments: arguments, Timeout: durationpb.New(timeout), ModelLimit: s.modelLimit(c)}
	if usesSandbox(tool) {
		request.Sandbox = s.sandboxSpec(s.sandboxFor(c.step, c.start))
	}
	switch {
	case tool.Server != nil:
		request.Tool = mcpCall(tool, key)
	case tool.Name == workflow.Computer:
		request.Tool = &brokerv1.ToolCall_Computer{Computer: &brokerv1.Computer{}}
	case tool.Name == workflow.SaveResult:
		request.Tool = c.step.kind.(*agentStep).agentOf(c).saveCall(c)
	default:
		request.Tool = &brokerv1.ToolCall_File{File: tool.Name}
	}
	return Call{Tool: request}
}

// leastShown is how much of a result a model sees, however small its window.
const leastShown = 4 << 10

// modelLimit is how much of a call's result a model is shown, or 0 if it is for none.
func (s *State) modelLimit(c *call) int64 {
	if c.start.GetAgent() == "" || event.Tool(c.start).GetPurpose() != "" {
		return 0
	}
	// As many bytes as the window has tokens are about a quarter of it.
	if context := c.step.kind.(*agentStep).agentOf(c).definition.Context; context != nil {
		return min(int64(s.limits.ToolResult), max(context.Window, leastShown))
	}
	return int64(s.limits.ToolResult)
}

// answerCall ends a call that the machine serves.
func (t *transition) answerCall(c *call, value string, attachments ...*corev1.File) {
	t.toolAnswered(c, Result{Value: &corev1.Json{Text: value}, Attachments: attachments})
}

// refuseCall fails a call for a reason that is told to the model.
func (t *transition) refuseCall(c *call, outcome eventv1.Outcome, format string, args ...any) {
	t.failCall(c, &eventv1.CallFailed{Outcome: outcome, Error: fault.Workflow(fault.ToolFailed, format, args...)})
}

func (t *transition) toolAnswered(c *call, result Result) {
	answer := &eventv1.ToolCompleted{
		Name: c.tool.Name, Outcome: eventv1.Outcome_OUTCOME_SUCCEEDED, Result: result.Value,
		Attachments: slices.Concat(result.Exit.GetAttachments(), result.Attachments), ModelLimit: t.modelLimit(c),
		Duration: t.since(c.start.GetTime().AsTime()), Usage: result.consumed(),
	}
	if exit := result.Exit; exit.GetCode() != 0 {
		answer.Outcome, answer.Result = eventv1.Outcome_OUTCOME_TOOL_ERROR, reportOf(exit)
	} else if exit != nil && c.tool.Script == "" {
		answer.Result = reportOf(exit)
	} else if exit != nil {
		answer.Result = printedBy(exit)
	}
	if answer.GetOutcome() == eventv1.Outcome_OUTCOME_SUCCEEDED {
		if err := t.checkOutput("the tool's result", answer.GetResult().GetText(), c.tool.Output); err != nil {
			t.failCall(c, &eventv1.CallFailed{Error: err, Usage: answer.GetUsage()})
			return
		}
	}
	e := c.event()
	e.Payload = &eventv1.Event_ToolCompleted{ToolCompleted: answer}
	t.emit(e)
}

func reportOf(exit *brokerv1.Exit) *corev1.Json {
	output := outputOf(exit)
	if len(output.Attachments) == 0 {
		output.Attachments = nil
	}
	return &corev1.Json{Text: jsontext.Of(output)}
}

// printedBy is a script's standard output: parsed if it is JSON, and otherwise as a string.
func printedBy(exit *brokerv1.Exit) *corev1.Json {
	text, err := jsontext.Compact(string(exit.GetStdout()))
	if err != nil {
		text = jsontext.Of(string(exit.GetStdout()))
	}
	return &corev1.Json{Text: text}
}
