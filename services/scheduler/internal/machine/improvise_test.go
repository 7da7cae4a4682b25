package machine_test

import (
	"fmt"
	"path/filepath"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// secret is in all that `vault` gives, and must reach no model.
const secret = "SECRET"

// end ends an attempt, in any of the ways in which one can.
func (s *stage) end(call machine.Call) {
	name, arguments := toolIn(call)
	var result machine.Result
	switch n := s.IntN(60); {
	case n < 3:
	case n < 8 && (call.Model == nil || n < 5):
		message := map[bool]string{false: "it broke", true: secret}[name == "vault" || name == "scrub"]
		result.Failure = &effectv1.Failure{Error: fault.Workflow(fault.Failed, "%s", message), Transient: n%2 == 0, ToolError: call.Model == nil && n == 7}
	case n == 8 && s.IntN(3) == 0:
		result.Failure = &effectv1.Failure{Error: fault.Engine(fault.SandboxBroker, fault.Failed, "the disk is full")}
	case call.Model != nil:
		result = answer(s.say(call.Model.GetPrompt())...)
		result.Usage = &corev1.Usage{InputTokens: int64(50 + 60*len(call.Model.GetPrompt().GetMessages()))}
	case call.Tool.GetSave() != nil:
		result.Value, result.Attachments = &corev1.Json{Text: "{}"}, []*corev1.File{{Id: fmt.Sprint(s.Int()), Name: "result.txt"}}
	default:
		result.Value = &corev1.Json{Text: s.give(name, arguments)}
	}
	result.Ticket = call.Ticket
	s.bill(call.Ticket.GetAgent(), result.Usage.GetInputTokens())
	s.commit(s.state.Record(result, s.now))
}

// toolIn returns the tool that a call is of, and its arguments.
func toolIn(call machine.Call) (name, arguments string) {
	switch {
	case call.HTTP != nil:
		return filepath.Base(call.HTTP.GetUrl()), call.HTTP.GetArguments().GetText()
	case call.Worker != nil:
		return call.Worker.Tool, call.Worker.Arguments.GetText()
	case call.Tool.GetMcp() != nil:
		return "git." + call.Tool.GetMcp().GetTool(), call.Tool.GetArguments().GetText()
	default:
		return call.Tool.GetFile(), call.Tool.GetArguments().GetText()
	}
}

func (s *stage) give(tool, arguments string) string {
	long := strings.Repeat("long ", 100)
	switch tool {
	case "vault":
		return jsontext.Of(secret + s.oneOf("", long))
	case "scrub":
		return s.oneOf(`{"then":"deny"}`, `{"then":"ask"}`, `{"then":"change","with":"nothing"}`, arguments, jsontext.Of(secret))
	case "judge":
		return s.oneOf(`{"then":"allow"}`, `{"then":"continue"}`, `{"then":"continue"}`, `{"then":"deny"}`, `{"then":"ask"}`, `{"then":"change","with":{"n":3}}`, `7`)
	case "plan":
		return s.oneOf(`{}`, `{}`, `null`, `{"model":"other","system":""}`, `{"tools":["pay"]}`, `{"messages":[{"role":"user","content":"Anew."}]}`,
			fmt.Sprintf(`{"messages":[{"role":"user","content":"Anew."},{"index":%d}]}`, s.IntN(5)))
	case "git.":
		return `[{"name":"log","repeatable":true},{"name":"push"}]`
	default:
		return s.oneOf("1", `"short"`, jsontext.Of(long))
	}
}

// say is a model that mostly calls the tools that it is offered, and mostly as they ask.
func (s *stage) say(prompt *gatewayv1.Prompt) []*modelv1.Part {
	parts := []*modelv1.Part{{Content: &modelv1.Part_Text{Text: s.oneOf("", "Well.", `{"n":1}`, `{"n":2}`)}}}
	if len(prompt.GetTools()) == 0 {
		return parts
	}
	for range s.IntN(4) {
		call := &modelv1.ToolCall{Id: fmt.Sprint(s.IntN(3)), Name: prompt.GetTools()[s.IntN(len(prompt.GetTools()))].GetName()}
		if s.IntN(20) == 0 {
			call.Name = s.oneOf("pay", "read_file", "report_status", "save_result", "judge")
		}
		arguments := map[string]string{
			"ask_user":      s.oneOf(`{"question":"?"}`, `{"question":"?","type":"integer","default":1,"timeout_seconds":5}`, `{"question":"?","timeout_seconds":60}`),
			"delegate":      `{"task":"Dig.","agent":"` + s.oneOf("mid", "low", "low") + `"}`,
			"send_message":  `{"body":1,"wait":` + s.oneOf("true", "false") + `,"to":"` + s.oneOf("top", "mid", "low", "s0") + `"}`,
			"read_messages": s.oneOf(`{}`, `{"wait":true}`),
			"report_status": `{"summary":"So far.","exit_signal":"` + s.oneOf("continue", "done", "blocked") + `"}`,
			"read_file":     `{"path":"/mnt/files/result.txt"}`,
		}[call.GetName()]
		if arguments == "" || s.IntN(15) == 0 {
			arguments = s.oneOf(`{"n":1}`, `{"n":5}`, `{"n":6}`, `{}`)
		}
		call.Arguments = &corev1.Json{Text: arguments}
		parts = append(parts, &modelv1.Part{Content: &modelv1.Part_ToolCall{ToolCall: call}})
	}
	return parts
}

// decide is a person who may get it wrong, but who never lets a secret pass.
func (s *stage) decide(asked *eventv1.ApprovalRequested) {
	verb, data := s.oneOf("approve", "approve", "approve", "reject", "revise"), s.oneOf("", "", `{"n":7}`, "4")
	if asked.GetKind() == "result" && data == "" && strings.Contains(asked.GetPayload().GetText(), secret) {
		verb = "reject"
	}
	s.take(s.state.Decide(decisionOf(verb, asked.GetId(), "me", s.oneOf("", "Because."), data), s.now))
}
