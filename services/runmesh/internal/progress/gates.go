package progress

import (
	"cmp"
	"strings"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// errand words a call that an agent makes of its own accord. It is empty for any other event.
func errand(event *eventv1.Event) string {
	if count := event.GetModelStarted().GetSummarizes(); count > 0 {
		return "summarize " + counted(int(count), "message", "messages")
	}
	tool := cmp.Or(event.GetToolQueued(), event.GetToolStarted())
	switch name, purpose := terminal.Line(tool.GetName()), terminal.Line(tool.GetPurpose()); purpose {
	case "":
		return ""
	case "list":
		return "list the tools of " + name
	case "save":
		return "save a large result to a file"
	case "prepare":
		return "prepare the turn with " + name
	default:
		return "consult " + name + " (" + purpose + ")"
	}
}

// toldElsewhere reports whether a built-in tool's result only repeats what other events have said.
func toldElsewhere(tool string) bool {
	return tool == "delegate" || tool == "report_status" || tool == "send_message"
}

// ruling words what a hook said. It is empty for one that left the matter to the next.
func ruling(hooked *eventv1.ToolHooked) string {
	subject, value := "the call", "the arguments"
	if hooked.GetPhase() == "after_tool" {
		subject, value = "the result", "the result"
	}
	if hooked.GetError() != "" {
		return "a hook failed, which denies " + subject + ": " + clipped(hooked.GetError())
	}
	var words string
	switch hooked.GetAction() {
	case "allow":
		words = "a hook allowed " + subject
	case "deny":
		words = "a hook denied " + subject
	case "ask":
		words = "a hook referred " + subject + " to a person"
	case "change":
		return "a hook changed " + value + " to " + clipped(hooked.GetValue().GetText())
	default:
		return ""
	}
	// A denied call fails with the reason.
	if hooked.GetReason() == "" || words == "a hook denied the call" {
		return words
	}
	return words + ": " + clipped(hooked.GetReason())
}

func awaiting(requested *eventv1.ApprovalRequested) string {
	switch requested.GetKind() {
	case "question":
		return "waiting for an answer"
	case "review":
		return "waiting for a review"
	case "result":
		return "waiting for approval of the result"
	default:
		return "waiting for approval"
	}
}

// Decision words how an approval ended.
func Decision(resolved *eventv1.ApprovalResolved) string {
	words := strings.ToLower(strings.TrimPrefix(resolved.GetDecision().String(), "DECISION_"))
	if resolved.GetApprover() != "" {
		words += " by " + resolved.GetApprover()
	}
	if data := resolved.GetData().GetText(); data != "" && data != "null" {
		words += " with " + clipped(data)
	}
	if resolved.GetComment() != "" {
		words += ": " + resolved.GetComment()
	}
	return terminal.Line(words)
}
