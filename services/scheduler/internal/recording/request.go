package recording

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// request is what a call asks for.
type request struct {
	Model      string `json:"model,omitempty"`
	Summarizes bool   `json:"summarizes,omitempty"`
	// Options and Tools are left out while they are those of the agent's call before.
	Options json.RawMessage `json:"options,omitempty"`
	Tools   *[]tool         `json:"tools,omitempty"`
	// Earlier counts the first messages, which the entries above have, and Messages are the rest.
	Earlier  int       `json:"earlier,omitempty"`
	Messages []message `json:"messages,omitempty"`

	Tool      string            `json:"tool,omitempty"`
	HTTP      string            `json:"http,omitempty"`
	Worker    string            `json:"worker,omitempty"`
	Runtime   string            `json:"runtime,omitempty"`
	Run       string            `json:"run,omitempty"`
	Shell     string            `json:"shell,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	Cwd       string            `json:"cwd,omitempty"`
	Stdin     string            `json:"stdin,omitempty"`
	Arguments json.RawMessage   `json:"arguments,omitempty"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
}

// toolOf names a tool that is built in and no more, so that a release which rewords it fails no recording.
func toolOf(offered *gatewayv1.Tool) tool {
	if workflow.Builtin(offered.GetName()) != nil {
		return tool{Name: offered.GetName()}
	}
	return tool{offered.GetName(), offered.GetDescription(), raw(offered.GetInputSchema())}
}

// summaryRequest is for the call that shortens a conversation. Its prompt quotes messages, in which no rule could find what it hides.
func summaryRequest(asked *gatewayv1.GenerateRequest) request {
	return request{Model: asked.GetModel(), Summarizes: true}
}

// modelRequest takes the prompt of the agent's call before, or nil.
func modelRequest(asked *gatewayv1.GenerateRequest, before *gatewayv1.Prompt, step string, redactor *redact.Redactor) request {
	prompt := asked.GetPrompt()
	r, messages, known := request{Model: asked.GetModel()}, prompt.GetMessages(), before.GetMessages()
	for r.Earlier < min(len(messages), len(known)) && proto.Equal(messages[r.Earlier], known[r.Earlier]) {
		r.Earlier++
	}
	if before != nil && r.Earlier == len(known) && r.Earlier < len(messages) && messages[r.Earlier].GetRole() == modelv1.Role_ROLE_ASSISTANT {
		r.Earlier++ // The answer to that call.
	}
	r.Messages = each(messages[r.Earlier:], func(m *modelv1.Message) message { return messageOf(redactor.Said(m, step)) })
	if !slices.EqualFunc(prompt.GetTools(), before.GetTools(), func(a, b *gatewayv1.Tool) bool { return proto.Equal(a, b) }) {
		r.Tools = new(append([]tool{}, each(prompt.GetTools(), toolOf)...))
	}
	if options := prompt.GetOptions(); !proto.Equal(cmp.Or(options, &gatewayv1.Options{}), cmp.Or(before.GetOptions(), &gatewayv1.Options{})) {
		r.Options, _ = protojson.MarshalOptions{UseProtoNames: true}.Marshal(options)
	}
	return r
}

func commandRequest(started *eventv1.CommandStarted, call machine.Call) request {
	if command := call.Command.GetCommand(); command.GetDialogue().GetRuntime() != "" {
		return request{Runtime: cmp.Or(command.GetScript(), command.GetDialogue().GetRuntime()), Cwd: started.GetCwd()}
	} else if call.Talks() {
		return request{Runtime: command.GetInterpreter()[0]}
	}
	shell := strings.Join(call.Command.GetCommand().GetInterpreter(), " ")
	if shell == "sh -e" {
		shell = ""
	}
	return request{Run: call.Command.GetCommand().GetScript(), Shell: shell, Env: started.GetEnv(), Cwd: started.GetCwd(), Stdin: started.GetStdin()}
}

func toolRequest(started *eventv1.ToolStarted, call machine.Call) request {
	r := request{Tool: started.GetName(), Worker: started.GetQueue(), Arguments: raw(started.GetArguments())}
	switch {
	case call.HTTP != nil:
		r.HTTP = call.HTTP.GetMethod() + " " + call.HTTP.GetUrl()
	case workflow.Builtin(started.GetName()) == nil:
		r.Run = call.Command.GetCommand().GetScript()
	}
	return r
}
