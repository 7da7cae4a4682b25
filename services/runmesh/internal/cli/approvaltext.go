package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func showApproval(w *terminal.Writer, approval *approvalv1.Approval) {
	manner := mannerOf(approval)
	w.Linef("%s %s  %s", terminal.Warn.Render("?"), terminal.Strong.Render(cell(cmp.Or(approval.GetAgent(), approval.GetStep()))+" "+manner.headline),
		terminal.Faint.Render(cell(terminal.Facts(approval.GetWorkflow(), approval.GetRunId()))))
	lines := append(wholeLines(approval.GetMessage()), quoted(manner.lines(approval.GetPayload().GetText()))...)
	if approvers := approval.GetApprovers(); len(approvers) > 0 {
		lines = append(lines, "", "Only "+cell(strings.Join(approvers, " or "))+" may decide.")
	}
	if approval.GetExpireTime() != nil {
		lines = append(lines, "", "It times out at "+localTime(approval.GetExpireTime())+".")
	}
	writeIndented(w, lines)
}

func writeIndented(w *terminal.Writer, lines []string) {
	for _, line := range append(lines, "") {
		w.Linef("%s", strings.TrimRight("  "+line, " "))
	}
}

// quoted sets a payload off, so that nothing in it can pass for a prompt.
func quoted(payload []string) (lines []string) {
	if len(payload) > 0 {
		lines = append(lines, "")
	}
	for _, line := range payload {
		lines = append(lines, terminal.Faint.Render("▏")+" "+line)
	}
	return lines
}

// wholeLines keeps what a carriage return would overwrite: nobody should approve what is hidden.
func wholeLines(text string) []string {
	return terminal.Lines(strings.NewReplacer("\r\n", "\n", "\r", "␍").Replace(text))
}

// payloadLines writes a value to be read: an object's keys as labels, and strings as their text.
func payloadLines(value string) (lines []string) {
	var text string
	if value == "" || json.Unmarshal([]byte(value), &text) == nil {
		return wholeLines(text)
	}
	members, _ := jsontext.Members(value)
	if items, err := jsontext.Items(value); err == nil {
		for _, item := range items {
			lines = append(lines, labelled("-", item)...)
		}
	}
	for _, member := range members {
		lines = append(lines, labelled(cell(member.Key)+":", member.Value)...)
	}
	if lines == nil {
		return terminal.Lines(value)
	}
	return lines
}

func labelled(label, value string) []string {
	lines := payloadLines(value)
	if len(lines) == 0 {
		lines = terminal.Lines(value)
	}
	if nested := len(value) > len("{}") && strings.ContainsAny(value[:1], "{["); len(lines) == 1 && (!nested || label == "-") {
		return []string{terminal.Faint.Render(label) + " " + lines[0]}
	}
	for i := range lines {
		lines[i] = "  " + lines[i]
	}
	return append([]string{terminal.Faint.Render(label)}, lines...)
}

// reviewLines leaves out of an agent's output how it came about.
func reviewLines(output string) []string {
	members, _ := jsontext.Members(output)
	has := func(key string) bool {
		return slices.ContainsFunc(members, func(m jsontext.Member) bool { return m.Key == key })
	}
	if !has("stop_reason") || !has("tool_calls") {
		return payloadLines(output)
	}
	members = slices.DeleteFunc(members, func(m jsontext.Member) bool {
		return slices.Contains([]string{"tool_calls", "turns", "usage"}, m.Key) || m.Value == jsontext.Null || m.Value == "[]" ||
			m.Key == "stop_reason" && m.Value == `"text"`
	})
	if len(members) == 1 {
		return payloadLines(members[0].Value)
	}
	return payloadLines(jsontext.Object(members...))
}

// form is what an `ask_user` call says of the answer that it wants.
type form struct {
	Type    string
	Choices []string
	Default json.RawMessage
}

func formOf(arguments string) (f form) {
	if _ = json.Unmarshal([]byte(arguments), &f); string(f.Default) == jsontext.Null {
		f.Default = nil
	}
	return f
}

func formLines(arguments string) (lines []string) {
	f := formOf(arguments)
	for i, choice := range f.Choices {
		lines = append(lines, fmt.Sprintf("%d) %s", i+1, strings.Join(wholeLines(choice), " ")))
	}
	if wanted := map[string]string{"number": "a number", "integer": "a whole number", "boolean": "yes or no"}[f.Type]; wanted != "" && len(f.Choices) == 0 {
		lines = append(lines, terminal.Faint.Render("answer:")+" "+wanted)
	}
	if f.Default != nil {
		lines = append(lines, labelled("default:", string(f.Default))...)
	}
	return lines
}
