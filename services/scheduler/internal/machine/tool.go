package machine

import (
	"cmp"
	"encoding/base32"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/jsontext"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// toolUser is a kind of step that calls tools.
type toolUser interface {
	// tool returns the step's tool of a name, or nil.
	tool(name string) *workflow.Tool
	// toolTimeout is how long each attempt at a tool may take.
	toolTimeout() time.Duration
}

// toolOf returns the payload of tool.queued or tool.started.
func toolOf(e *eventv1.Event) *eventv1.ToolStarted {
	return cmp.Or(e.GetToolQueued(), e.GetToolStarted())
}

func runsInSandbox(tool *workflow.Tool) bool {
	return tool != nil && (tool.Script != "" || tool.Name == workflow.RunCode && tool.Workflow == "")
}

func checkArguments(tool *workflow.Tool, arguments string) error {
	if err := tool.Input.Check(arguments); err != nil {
		return fmt.Errorf("the arguments do not fit the tool's schema: %w", err)
	}
	return nil
}

// startTool gives an event, which names the attempt, the payload that starts or queues it.
func (t *transition) startTool(e *eventv1.Event, tool *workflow.Tool, arguments string) {
	started := &eventv1.ToolStarted{Name: tool.Name, Arguments: &corev1.Json{Text: arguments}, Queue: tool.Queue}
	if tool.Workflow != "" {
		started.ChildRunId = RunID(t.id, e.GetCall().GetId(), e.GetCall().GetAttempt())
	}
	if e.Payload = (&eventv1.Event_ToolStarted{ToolStarted: started}); tool.Queue != "" {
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
	tool, timeout := c.tool, c.step.kind.(toolUser).toolTimeout()
	arguments := toolOf(c.start).GetArguments()
	// The arguments count, because a step that is retried may come to the same place with others.
	sum := digest(s.id, c.id(), arguments.GetText())
	key := hex.EncodeToString(sum[:16])
	switch {
	case tool.HTTP != nil:
		return Call{HTTP: &brokerv1.HttpCall{
			Method: tool.HTTP.Method, Url: tool.HTTP.URL, Headers: tool.HTTP.Headers,
			Arguments: arguments, IdempotencyKey: key, Timeout: durationpb.New(timeout),
		}}
	case tool.Queue != "":
		return Call{Worker: &WorkerCall{
			Queue: tool.Queue, Tool: tool.Name, Arguments: arguments, IdempotencyKey: key, Worker: toolOf(c.start).GetWorker(), Timeout: timeout,
		}}
	case tool.Script != "":
		return s.inSandbox(c, &brokerv1.Command{Interpreter: []string{"sh", "-e"}, Script: tool.Script, Stdin: []byte(arguments.GetText()), Timeout: durationpb.New(timeout)})
	}
	// The schema has been checked. A map, unlike a struct, matches its keys as exactly as that did.
	var program map[string]any
	_ = json.Unmarshal([]byte(arguments.GetText()), &program)
	language, _ := program["language"].(string)
	code, _ := program["code"].(string)
	return s.inSandbox(c, &brokerv1.Command{Interpreter: interpreters[language], Script: code, Timeout: durationpb.New(timeout)})
}

func (t *transition) toolAnswered(c *call, result Result) {
	answer := &eventv1.ToolCompleted{
		Name: c.tool.Name, Outcome: eventv1.Outcome_OUTCOME_SUCCEEDED, Result: result.Value,
		Attachments: result.Exit.GetAttachments(), Duration: t.since(c.start.GetTime().AsTime()), Usage: result.consumed(),
	}
	if c.start.GetAgent() != "" {
		answer.ModelLimit = int64(t.limits.ToolResult)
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
