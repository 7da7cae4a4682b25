package machine

import (
	"encoding/json"

	"google.golang.org/protobuf/types/known/durationpb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/jsontext"
)

// interpreters run the languages of run_code. Most scripts that a model calls bash also run in sh.
var interpreters = map[string][]string{
	"python": {"python3", "-u"},
	"bash":   {"sh", "-c", `command -v bash >/dev/null && exec bash "$0"; exec sh "$0"`},
}

func (a *agentStep) toolRequest(s *State, c *call) Call {
	// The schema has been checked. A map, unlike a struct, matches its keys as exactly as that did.
	var arguments map[string]any
	_ = json.Unmarshal([]byte(c.start.GetToolStarted().GetArguments().GetText()), &arguments)
	language, _ := arguments["language"].(string)
	code, _ := arguments["code"].(string)
	return s.inSandbox(&brokerv1.Command{Interpreter: interpreters[language], Script: code, Timeout: durationpb.New(a.ask.Agent.ToolTimeout)})
}

func (a *agentStep) toolExited(t *transition, c *call, exit *brokerv1.Exit) {
	outcome, output := eventv1.Outcome_OUTCOME_SUCCEEDED, outputOf(exit)
	if exit.GetCode() != 0 {
		outcome = eventv1.Outcome_OUTCOME_TOOL_ERROR
	}
	if len(output.Attachments) == 0 {
		output.Attachments = nil
	}
	a.completeToolCall(t, c, outcome, jsontext.Of(output), exit.GetAttachments())
}
