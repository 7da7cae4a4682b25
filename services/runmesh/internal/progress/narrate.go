package progress

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// narrator tells apart the messages of running agents, which all come as agent.message.
type narrator map[string]thread

// thread is where one agent's conversation stands.
type thread struct {
	// answering is set between a model's answer and the message that holds it. An assistant's message
	// at any other time is history that a step supplied.
	answering bool
	// request is the last thing that the agent was told.
	request string
}

// follow takes each event of an agent, and returns the model's answer when the event holds one.
func (n narrator) follow(event *eventv1.Event) (answer string, ok bool) {
	agent, message := event.GetAgent(), event.GetAgentMessage().GetMessage()
	switch {
	case event.GetRemark() > 0:
	case event.GetModelCompleted() != nil:
		n[agent] = thread{answering: true}
	case message.GetRole() == modelv1.Role_ROLE_USER:
		n[agent] = thread{request: textOf(message)}
	case message.GetRole() == modelv1.Role_ROLE_ASSISTANT && n[agent].answering:
		delete(n, agent)
		return textOf(message), true
	case event.GetAgentSettled() != nil:
		delete(n, agent)
	}
	return "", false
}

// passage returns what a runtime has said, if the event holds that. A turn of its has many, between its calls.
func passage(event *eventv1.Event) string {
	if event.GetRemark() == 0 {
		return ""
	}
	return textOf(event.GetAgentMessage().GetMessage())
}

func textOf(message *modelv1.Message) string {
	var text strings.Builder
	for _, part := range message.GetParts() {
		text.WriteString(part.GetText())
	}
	return text.String()
}

// turn words an agent.turn_started: its title, why it is taken, and what the agent was told for it
// where no other event says so.
func (n narrator) turn(event *eventv1.Event) (title, reason, request string) {
	started := event.GetAgentTurnStarted()
	title, reason = fmt.Sprintf("turn %d", started.GetIndex()+1), terminal.Line(started.GetReason())
	switch told := n[event.GetAgent()].request; {
	case reason == "repair":
		fault, _, _ := strings.Cut(told, "\n")
		request = clipped(fault)
	case reason == "report":
		reason = "for the missing status report"
	case started.GetIndex() == 0 && parentOf(event.GetAgent()) != "":
		request = "task: " + clipped(told)
	}
	return title, reason, request
}

// parentOf returns "ask" for "ask/scout[0]". A step's own agent has no parent.
func parentOf(agent string) string {
	return agent[:max(strings.LastIndexByte(agent, '/'), 0)]
}

// remark words what happens to an agent besides its turns and calls. It is empty for other events.
func remark(event *eventv1.Event) string {
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_AgentSteered:
		return terminal.Line("steered by " + payload.AgentSteered.GetPrincipal() + ": " + payload.AgentSteered.GetText())
	case *eventv1.Event_AgentRecalled:
		return Recollection(payload.AgentRecalled)
	case *eventv1.Event_AgentIteration:
		return round(payload.AgentIteration)
	case *eventv1.Event_AgentPrepared:
		return preparation(payload.AgentPrepared)
	case *eventv1.Event_AgentCompacted:
		return "context " + Compaction(payload.AgentCompacted)
	case *eventv1.Event_AgentMailSent:
		mail := payload.AgentMailSent
		return terminal.Line("mail to "+mail.GetTo()+" ("+mail.GetKind()+"):") + " " + clipped(terminal.Unquoted(mail.GetBody().GetText()))
	case *eventv1.Event_AgentMailRead:
		return "took " + counted(len(payload.AgentMailRead.GetSeqs()), "message", "messages") + " from its mailbox"
	default:
		return ""
	}
}

// Compaction words a rewriting of an agent's context.
func Compaction(compacted *eventv1.AgentCompacted) string {
	return fmt.Sprintf("compacted (%s) from about %s tokens to %s",
		terminal.Line(compacted.GetStrategy()), humanize.Comma(compacted.GetTokensBefore()), humanize.Comma(compacted.GetTokensAfter()))
}

// Recollection words the reading of a conversation's history.
func Recollection(recalled *eventv1.AgentRecalled) string {
	key, count := clipped(recalled.GetKey()), len(recalled.GetMessages())
	switch {
	case recalled.GetUnchanged():
		return "continues the conversation " + key
	case count == 0:
		return "starts the conversation " + key
	default:
		return "continues the conversation " + key + " after " + counted(count, "message", "messages")
	}
}

func conversationWait(event *eventv1.Event) string {
	if slot := event.GetSlotRequested(); slot.GetAgent() != "" {
		return "waiting for its turn in the conversation " + clipped(slot.GetKey())
	}
	return ""
}

func round(iteration *eventv1.AgentIteration) string {
	var report struct {
		Summary    string
		Blockers   []string
		ExitSignal string `json:"exit_signal"`
	}
	if json.Unmarshal([]byte(iteration.GetReport().GetText()), &report) != nil {
		return fmt.Sprintf("round %d ended with no status report", iteration.GetIndex()+1)
	}
	words := fmt.Sprintf("round %d ended (%s): %s", iteration.GetIndex()+1, terminal.Line(report.ExitSignal), clipped(report.Summary))
	if len(report.Blockers) > 0 {
		return terminal.Facts(words, "blockers: "+clipped(strings.Join(report.Blockers, "; ")))
	}
	return words
}

func preparation(prepared *eventv1.AgentPrepared) string {
	var changes []string
	if prepared.GetModel() != "" {
		changes = append(changes, "the model "+prepared.GetModel())
	}
	if prepared.System != nil {
		changes = append(changes, "another system prompt")
	}
	if tools := prepared.GetTools(); len(tools) > 0 {
		changes = append(changes, "only "+strings.Join(tools, ", "))
	} else if prepared.GetNarrowed() {
		changes = append(changes, "no tools")
	}
	if changes == nil {
		return ""
	}
	return "prepared with " + clipped(strings.Join(changes, "; "))
}

// earlyStop names the reason for which an agent stopped, unless it finished, failed or was cancelled.
func earlyStop(agent *eventv1.AgentSettled) string {
	if reason := agent.GetStopReason(); !slices.Contains([]string{"text", "tool", "expression", "done", "error", "cancelled"}, reason) {
		return "stopped early: " + terminal.Line(reason)
	}
	return ""
}
