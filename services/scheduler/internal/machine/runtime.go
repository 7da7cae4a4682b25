package machine

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
)

// outside is what an agent knows of its runtime. Each of its turns is one command: the runtime gets what
// has been said since the last, and works until it has an answer.
type outside struct {
	// session is the id of the runtime's own history, and baseline that of the checkpoint from before its work.
	session, baseline string
	// heard is the number of the latest attempt's last remark that had events.
	heard int64
	// edits is set if the runtime can make a call with a person's arguments.
	edits    bool
	changes  json.RawMessage
	commands []string
}

// runtimeEnd is the result of a runtime's command.
type runtimeEnd struct {
	StopReason string          `json:"stop_reason"`
	Changes    json.RawMessage `json:"files_changed"`
}

const runtimeCall = "runtime"

// foldRuntime reports whether an event is one that only an agent with a runtime has.
func (a *agent) foldRuntime(s *State, e *eventv1.Event) bool {
	a.outside.heard = max(a.outside.heard, e.GetRemark())
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_SandboxCommandStarted:
		if a.outside.heard = 0; !a.turn.asked {
			a.turn.asked, a.steering = true, nil
		}
	case *eventv1.Event_SandboxCommandFailed:
		a.turn.failure = lastFailureOf(e).GetError()
	case *eventv1.Event_SandboxCommandCompleted:
		end := decoded[runtimeEnd](payload.SandboxCommandCompleted.GetResult().GetText())
		a.turn.answerSeq, a.turn.exhausted, a.outside.changes = s.seq, end.StopReason == onMaxTurns, end.Changes
		a.attachments = append(a.attachments, payload.SandboxCommandCompleted.GetAttachments()...)
		for _, c := range a.turn.observed {
			a.records = append(a.records, c.record(false))
			if command := a.commandOf(c); command != "" {
				a.outside.commands = append(a.outside.commands, command)
			}
		}
	case *eventv1.Event_AgentConnected:
		a.outside.session, a.outside.edits = payload.AgentConnected.GetSession(), slices.Contains(payload.AgentConnected.GetCapabilities(), "edits")
		a.outside.baseline = cmp.Or(a.outside.baseline, s.sandboxFor(a.step.step, e).checkpoint.GetId())
		if talk := a.step.conversation; talk != nil && a.parent == nil {
			talk.session, talk.sessionIn = a.outside.session, s.sandboxFor(a.step.step, e).name
		}
	case *eventv1.Event_ModelStarted, *eventv1.Event_ModelCompleted:
	case *eventv1.Event_ToolStarted:
		a.foldObserved(s, e)
	case *eventv1.Event_AgentMessage:
		if text := textOf(payload.AgentMessage.GetMessage()); e.GetRemark() > 0 && text != "" {
			a.foldRuntimeText(text)
		}
		return false
	default:
		return false
	}
	return true
}

func (a *agent) foldObserved(s *State, e *eventv1.Event) {
	started := e.GetToolStarted()
	arguments := started.GetArguments().GetText()
	a.turn.observed = append(a.turn.observed, &toolCall{id: e.GetCall().GetId(), asked: &modelv1.ToolCall{Name: started.GetName()}, arguments: arguments, startTime: s.time})
}

// statusLine ends a round of `iterate`, since a runtime has no tool to report with.
var statusLine = regexp.MustCompile(`(?i)(?:^|\n)[ \t*_]*STATUS:[ \t*_]*(done|continue|blocked)[\s*_.]*$`)

const statusNotice = `End your answer with a line of its own: "STATUS: done" once the whole task is, "STATUS: blocked" if you cannot get further, ` +
	`and otherwise "STATUS: continue".`

func (a *agent) foldRuntimeText(text string) {
	if found := statusLine.FindStringSubmatch(text); found != nil && a.definition.Iterations > 0 {
		text = strings.TrimSpace(strings.TrimSuffix(text, found[0]))
		a.turn.status = jsontext.Object(member("exit_signal", jsontext.Of(strings.ToLower(found[1]))), member("summary", jsontext.Of(cmp.Or(text, a.round.answer))))
	}
	if a.turn.text = text; a.turn.reason != forReport && text != "" {
		a.round.answer = text
	}
}

func (a *agent) callRuntime(t *transition) {
	e := a.event()
	e.Call, e.Payload = t.nextAttempt(a.callID(runtimeCall)), &eventv1.Event_SandboxCommandStarted{SandboxCommandStarted: &eventv1.CommandStarted{Cwd: a.definition.Runtime.Cwd}}
	t.emit(e)
}

// dropObserved ends the tool calls of a runtime that is no longer running, and the approvals for them.
func (a *agent) dropObserved(t *transition) {
	t.closeOpen(a.step.step, errRuntimeGone, func(e *eventv1.Event) bool {
		return e.GetAgent() == a.id && e.GetCall().GetId() != a.callID(runtimeCall)
	})
}

var errRuntimeGone = fault.Workflow(fault.Interrupted, "the runtime ended before the call did")

// runtimeTask is the first line that a runtime reads.
type runtimeTask struct {
	Type     string           `json:"type"`
	Version  int              `json:"version"`
	Prompt   string           `json:"prompt"`
	System   string           `json:"system"`
	Model    string           `json:"model"`
	Mode     string           `json:"mode"`
	MaxTurns int32            `json:"max_turns"`
	Session  string           `json:"session"`
	History  []writtenMessage `json:"history"`
	// Permissions is "ask" when some tools need leave, and otherwise "allow".
	Permissions string                   `json:"permissions"`
	MCP         map[string]runtimeServer `json:"mcp"`
}

type runtimeServer struct {
	Command []string          `json:"command,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
}

func (a *agent) runtimeRequest(s *State, c *call) Call {
	runtime := a.definition.Runtime
	task := runtimeTask{
		Type: "task", Version: 1, Model: a.model(s), Mode: "code", MaxTurns: a.definition.MaxTurns, Session: a.outside.session,
		History: []writtenMessage{}, Permissions: "allow", MCP: map[string]runtimeServer{},
	}
	task.Session = cmp.Or(task.Session, a.earlierSession(s.sandboxFor(c.step, c.start)))
	if runtime.Analyzes {
		task.Mode = "analyze"
	}
	if runtime.Allowed != nil || len(a.definition.RequireApproval) > 0 {
		task.Permissions = "ask"
	}
	for _, grant := range a.definition.Grants {
		task.MCP[grant.Server.Name] = runtimeServer{grant.Server.Command, grant.Server.Env, grant.Server.URL}
	}
	task.tell(a.messages)
	request := s.inSandbox(c, &brokerv1.Command{
		Interpreter: []string{"sh", "-e"}, Script: runtime.Script, Cwd: runtime.Cwd, Stdin: []byte(jsontext.Of(task)),
		Dialogue: &brokerv1.Dialogue{Runtime: runtime.Name, Baseline: a.outside.baseline},
	})
	caller := s.payer(c)
	caller.Models, request.Command.Command.ModelCaller = append([]string{task.Model}, s.definition.Sandbox.Models...), caller
	return request
}

// earlierSession returns the session of the conversation's last step, if that has all that was said before this one's prompt.
func (a *agent) earlierSession(b *sandbox) string {
	talk := a.step.conversation
	if talk == nil || a.parent != nil || len(talk.history.Messages) == 0 || talk.sessionIn != b.name || a.step.delegate.Messages != nil {
		return ""
	}
	return talk.session
}

// tell divides a conversation into the system prompt, the history, and the prompt that has had no answer.
func (task *runtimeTask) tell(messages []*modelv1.Message) {
	spoken := withoutSystem(messages)
	if len(spoken) < len(messages) {
		task.System = textOf(messages[0])
	}
	for ; len(spoken) > 0 && spoken[len(spoken)-1].GetRole() == modelv1.Role_ROLE_USER; spoken = spoken[:len(spoken)-1] {
		task.Prompt = paragraphs(textOf(spoken[len(spoken)-1]), task.Prompt)
	}
	var request string
	for _, message := range spoken {
		if text := textOf(message); text != "" {
			task.History = append(task.History, writtenMessage{Role: roleNames[message.GetRole()], Content: text})
		}
		if message.GetRole() == modelv1.Role_ROLE_USER {
			request = textOf(message)
		}
	}
	// A session that comes from a checkpoint may end before that request.
	task.Prompt = cmp.Or(task.Prompt, paragraphs("You were cut off. See how far you had got, and go on. The last that you were told was:", request))
}

func (a *agent) analyzes() bool {
	return a.definition.Runtime != nil && a.definition.Runtime.Analyzes
}
