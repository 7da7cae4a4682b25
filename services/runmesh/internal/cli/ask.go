package cli

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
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
		if q.GetAbridged() {
			if whole, err := a.server.Approval(q.open, q.GetRunId(), q.GetId()); err == nil {
				q.Approval = whole
			}
		}
		a.view.Aside(func() {
			a.log.Linef("")
			showApproval(a.log, q.Approval)
			// Nobody is asked to approve what they could not be shown.
			if q.GetAbridged() {
				a.log.Linef("  It could not be fetched whole. To see it:\n    %s", cell(a.place.commandLine("approvals", "show", q.GetRunId(), q.GetId())))
			} else if !a.log.IsScreen() || !terminal.CanAsk() || !a.ask(q) {
				sayHowToDecide(a.log, a.place, q.Approval)
			}
			a.log.Linef("")
		})
	}
}

// manner is how one kind of approval is put to a person.
type manner struct {
	headline string
	lines    func(payload string) []string
	// prompt returns errLater when the user leaves the approval pending.
	prompt func(asker, *question) (decision, error)
	// commands are the ways to decide from elsewhere.
	commands []recipe
}

// recipe is a verdict with the flags that it takes, which are for the user to fill in.
type recipe struct {
	*verdict
	flags string
}

func mannerOf(approval *approvalv1.Approval) manner {
	refuse := recipe{reject, " --comment REASON"}
	switch approval.GetKind() {
	case "tool":
		return manner{"wants to call " + cell(approval.GetTool()), terminal.Exact, asker.promptForValue, []recipe{{approve, ""}, {revise, " --value ARGUMENTS"}, refuse}}
	case "result":
		return manner{"has a result of " + cell(approval.GetTool()), terminal.Exact, asker.promptForValue, []recipe{{approve, ""}, {revise, " --value RESULT"}, refuse}}
	case "question":
		return manner{"has a question", formLines, asker.promptForAnswer, []recipe{{approve, " --comment ANSWER"}, refuse}}
	case "review":
		return manner{"needs a review", reviewLines, asker.promptForReview, []recipe{{approve, ""}, {revise, " --comment CHANGES"}, refuse}}
	default:
		return manner{"needs approval", payloadLines, asker.promptForConsent, []recipe{{approve, ""}, {reject, ""}}}
	}
}

func sayHowToDecide(w *terminal.Writer, p *place, approval *approvalv1.Approval) {
	w.Linef("  To decide:")
	for _, r := range mannerOf(approval).commands {
		w.Linef("    %s%s", cell(p.commandLine("approvals", r.verb, approval.GetRunId(), approval.GetId())), r.flags)
	}
}

// ask reports whether the question is dealt with. It asks again for as long as the server finds that
// the answer does not fit.
func (a asker) ask(q *question) bool {
	for {
		// What was typed before the question could be read is no answer to it.
		terminal.DiscardTyped()
		made, err := mannerOf(q.Approval).prompt(a, q)
		if errors.Is(context.Cause(q.open), errSettled) {
			a.log.Linef("  %s", terminal.Faint.Render(whyGone(q.Approval)))
		}
		if err != nil || q.open.Err() != nil {
			return q.open.Err() != nil
		}
		// The decision itself closes the question, perhaps before its reply is here.
		if err = made.send(a.server.Client, context.WithoutCancel(q.open), q.GetRunId(), q.GetId(), made.DecisionOptions); err != nil {
			a.complain(err)
		}
		if status.Code(err) != codes.InvalidArgument {
			return err == nil || q.open.Err() != nil
		}
	}
}

func (a asker) complain(err error) {
	a.log.Linef("  %s %s", markBad, cell(status.Convert(err).Message()))
}

func whyGone(approval *approvalv1.Approval) string {
	if end := approval.GetExpireTime(); end != nil && !time.Now().Before(end.AsTime()) {
		return "It timed out."
	}
	return "It was decided elsewhere, or withdrawn."
}
