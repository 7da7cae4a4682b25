package cli

import (
	"cmp"
	"context"
	"iter"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// verdict is one of the ways to decide an approval.
type verdict struct {
	verb, past, short string
	send              func(*client.Client, context.Context, string, string, client.DecisionOptions) error
}

var (
	approve = &verdict{"approve", "approved", "Let a step, a tool call or its result go on, or answer a question", (*client.Client).Approve}
	reject  = &verdict{"reject", "rejected", "Fail a step, or refuse an agent a tool call, its result or an answer", (*client.Client).Reject}
	revise  = &verdict{"revise", "revised", "Send a reviewed step back, or change a tool call's arguments or result", (*client.Client).Revise}
)

func approvalsCommand(c console) *cobra.Command {
	return noun("approvals", "List and decide approvals", approvalsListCommand(c), approvalsShowCommand(c),
		decideCommand(c, approve), decideCommand(c, reject), decideCommand(c, revise))
}

func approvalsListCommand(c console) *cobra.Command {
	var runID string
	l := listing[*approvalv1.Approval]{
		empty: "no approval is pending",
		fetch: func(ctx context.Context, s server) iter.Seq2[*approvalv1.Approval, error] {
			return s.Approvals(ctx, runID)
		},
		reply: func(all []*approvalv1.Approval) proto.Message {
			return &approvalv1.ListApprovalsResponse{Approvals: all}
		},
		header: []string{"RUN", "ID", "WORKFLOW", "STEP", "KIND", "TOOL", "ASKED", "MESSAGE"},
		rows: func(a *approvalv1.Approval) [][]string {
			return [][]string{{
				cell(a.GetRunId()), cell(a.GetId()), cell(a.GetWorkflow()), cell(cmp.Or(a.GetAgent(), a.GetStep())),
				cell(a.GetKind()), cell(a.GetTool()), localTime(a.GetCreateTime()), shortCell(a.GetMessage()),
			}}
		},
	}
	command := l.command(c, "List the pending approvals, oldest first")
	command.Flags().StringVar(&runID, "run", "", "list only those of the run `ID`, and of the runs below it")
	command.Flags().Uint16Var(&l.limit, "limit", 100, "list at most `N` approvals; 0 lists all")
	_ = command.RegisterFlagCompletionFunc("run", completeFromMesh(&l.place, runsThatAsk))
	return command
}

func approvalsShowCommand(c console) *cobra.Command {
	var (
		p      place
		asJSON bool
	)
	command := &cobra.Command{
		Use:               "show RUN [ID]",
		Short:             "Show a pending approval whole, with the commands that decide it",
		Args:              between(1, 2, "a run's id"),
		ValidArgsFunction: completeWithinRun(&p, runsThatAsk, approvalIDs),
		RunE: func(command *cobra.Command, args []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				approval, err := chooseApproval(ctx, s, &p, args)
				if err == nil {
					approval, err = s.Approval(ctx, approval.GetRunId(), approval.GetId())
				}
				if err != nil {
					return err
				}
				if asJSON {
					return c.writeJSON(approval)
				}
				showApproval(c.out, approval)
				sayHowToDecide(c.out, &p, approval)
				return nil
			})
		},
	}
	addJSONFlag(command, &asJSON)
	p.addFlags(command)
	return command
}

func decideCommand(c console, v *verdict) *cobra.Command {
	var (
		p       place
		value   string
		options client.DecisionOptions
	)
	command := &cobra.Command{
		Use:               v.verb + " RUN [ID]",
		Short:             v.short,
		Long:              v.short + ".\n\nThe approval's ID may be left out when the run, with the runs below it, has only one pending.",
		Args:              between(1, 2, "a run's id"),
		ValidArgsFunction: completeWithinRun(&p, runsThatAsk, approvalIDs),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if options.Data, err = readJSON("--value", value, p.limits()); err != nil {
				return err
			}
			return c.change(command.Context(), &p, args[0], func(ctx context.Context, s server) (string, error) {
				chosen, err := chooseApproval(ctx, s, &p, args)
				if err == nil {
					err = v.send(s.Client, ctx, chosen.GetRunId(), chosen.GetId(), options)
				}
				return v.past + " " + chosen.GetId() + " of " + chosen.GetRunId(), err
			})
		},
	}
	command.Flags().StringVar(&options.Comment, "comment", "", "say `TEXT`: a reason, what should change, or the answer to a question")
	command.Flags().StringVar(&value, "value", "null", "send `JSON` or @FILE: an approval step's data, or all of a call's new arguments or result")
	p.addFlags(command)
	return command
}

func chooseApproval(ctx context.Context, s server, p *place, args []string) (*approvalv1.Approval, error) {
	if len(args) == 2 {
		return &approvalv1.Approval{RunId: args[0], Id: args[1]}, nil
	}
	switch pending, more, err := collect(s.Approvals(ctx, args[0]), 1); {
	case err != nil:
		return nil, err
	case len(pending) == 0:
		return nil, exitf(exitNotFound, "run %s has no pending approval", args[0])
	case more:
		return nil, usagef("run %s has several pending approvals; name one by its RUN and ID, from:\n  %s", args[0], p.commandLine("approvals", "list", "--run", args[0]))
	default:
		return pending[0], nil
	}
}

func runsThatAsk(ctx context.Context, s server) (words []cobra.Completion, err error) {
	const oldest = 50
	pending, _, err := collect(s.Approvals(ctx, ""), oldest)
	for _, approval := range pending {
		words = append(words, cobra.CompletionWithDesc(approval.GetRunId(), terminal.Facts(cell(approval.GetWorkflow()), shortCell(approval.GetMessage()))))
	}
	return words, err
}

func approvalIDs(ctx context.Context, s server, runID string) (words []cobra.Completion, err error) {
	pending, _, err := collect(s.Approvals(ctx, runID), questionsAtOnce)
	for _, approval := range pending {
		if approval.GetRunId() == runID {
			words = append(words, cobra.CompletionWithDesc(approval.GetId(), shortCell(approval.GetMessage())))
		}
	}
	return words, err
}
