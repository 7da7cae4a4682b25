package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/jsontext"
	"github.com/runmesh/runmesh/services/runmesh/internal/progress"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// asker puts a run's approvals to the user, one at a time.
type asker struct {
	console
	server server
	place  *place
	view   progress.View
}

// serve asks each question that is still open when its turn comes, until ctx ends.
func (a asker) serve(ctx context.Context, questions *questions) {
	for q := range questions.all(ctx) {
		a.view.Aside(func() {
			a.show(q.Approval)
			if !a.log.IsScreen() || !terminal.CanAsk() || !a.ask(q) {
				a.sayHowToDecide(q.Approval)
			}
			a.log.Linef("")
		})
	}
}

func (a asker) show(approval *approvalv1.Approval) {
	a.log.Linef("\n%s %s  %s", terminal.Warn.Render("?"), terminal.Strong.Render(cell(approval.GetStep())+" needs approval"),
		terminal.Faint.Render(cell(terminal.Facts(approval.GetWorkflow(), approval.GetRunId()))))
	lines := wholeLines(approval.GetMessage())
	if payload := payloadLines(approval.GetPayload().GetText()); len(payload) > 0 {
		lines = append(lines, "")
		for _, line := range payload {
			lines = append(lines, terminal.Faint.Render("▏")+" "+line)
		}
	}
	if approvers := approval.GetApprovers(); len(approvers) > 0 {
		lines = append(lines, "", "Only "+cell(strings.Join(approvers, " or "))+" may decide.")
	}
	if approval.GetExpireTime() != nil {
		lines = append(lines, "", "It times out at "+localTime(approval.GetExpireTime())+".")
	}
	for _, line := range append(lines, "") {
		a.log.Linef("%s", strings.TrimRight("  "+line, " "))
	}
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
	if len(lines) == 1 {
		return []string{terminal.Faint.Render(label) + " " + lines[0]}
	}
	for i := range lines {
		lines[i] = "  " + lines[i]
	}
	return append([]string{terminal.Faint.Render(label)}, lines...)
}

func (a asker) sayHowToDecide(approval *approvalv1.Approval) {
	a.log.Linef("  To decide:")
	for _, v := range []*verdict{approve, reject} {
		a.log.Linef("    %s", cell(a.place.commandLine("approvals", v.verb, approval.GetRunId(), approval.GetId())))
	}
}

// ask reports whether the question is dealt with.
func (a asker) ask(q *question) bool {
	v, comment, err := a.prompt(q.open)
	if errors.Is(context.Cause(q.open), errSettled) {
		a.log.Linef("  %s", terminal.Faint.Render("It was decided elsewhere, or withdrawn."))
	}
	if err != nil || v == nil {
		return q.open.Err() != nil
	}
	// The decision itself closes the question, perhaps before its reply is here.
	err = v.send(a.server.Client, context.WithoutCancel(q.open), q.GetRunId(), q.GetId(), client.DecisionOptions{Comment: comment})
	if err != nil {
		a.log.Linef("  %s %s", markBad, cell(status.Convert(err).Message()))
	}
	return err == nil || q.open.Err() != nil
}

// prompt returns no verdict when the user leaves the question for later.
func (a asker) prompt(ctx context.Context) (v *verdict, comment string, err error) {
	// What was typed before the question could be read is no answer to it.
	terminal.DiscardTyped()
	for v == nil {
		answer, err := a.log.Ask(ctx, "  "+terminal.Strong.Render("Approve?")+" yes, no or later [y/n/l]: ")
		switch answer = strings.ToLower(strings.TrimSpace(answer)); {
		case err != nil, answer == "l", answer == "later":
			return nil, "", err
		case slices.Contains([]string{"y", "yes", "approve"}, answer):
			v = approve
		case slices.Contains([]string{"n", "no", "reject"}, answer):
			v = reject
		}
	}
	comment, err = a.log.Ask(ctx, "  Comment, if any: ")
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return v, strings.ToValidUTF8(strings.TrimSpace(comment), "\ufffd"), cmp.Or(err, ctx.Err())
}
