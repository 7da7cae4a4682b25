package cli

import (
	"context"
	"iter"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func workflowsCommand(c console) *cobra.Command {
	return noun("workflows", "List and show registered workflows", workflowsListCommand(c), workflowsShowCommand(c))
}

func workflowsListCommand(c console) *cobra.Command {
	l := listing[*workflowv1.Workflow]{
		empty: "no workflows",
		fetch: func(ctx context.Context, s server) iter.Seq2[*workflowv1.Workflow, error] { return s.Workflows(ctx) },
		reply: func(all []*workflowv1.Workflow) proto.Message {
			return &workflowv1.ListWorkflowsResponse{Workflows: all}
		},
		header: []string{"NAME", "VERSION", "REGISTERED", "DESCRIPTION"},
		rows: func(w *workflowv1.Workflow) [][]string {
			return [][]string{{cell(w.GetName()), cell(w.GetVersion()), registered(w), shortCell(w.GetDescription())}}
		},
	}
	return l.command(c, "List the latest definition of each workflow")
}

func workflowsShowCommand(c console) *cobra.Command {
	var (
		p      place
		asJSON bool
	)
	command := &cobra.Command{
		Use:               "show REF",
		Short:             "Show a definition and its source",
		Args:              exactlyOne("a workflow: NAME, NAME@VERSION or NAME@DIGEST"),
		ValidArgsFunction: firstArgument(completeFromMesh(&p, workflowNames)),
		RunE: func(command *cobra.Command, args []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				workflow, err := s.Workflow(ctx, args[0])
				if err != nil {
					return err
				}
				if asJSON {
					return c.writeJSON(workflow)
				}
				var r record
				r.add("workflow", workflow.GetName())
				r.add("version", workflow.GetVersion())
				r.add("digest", workflow.GetDigest())
				r.add("registered", registered(workflow))
				c.out.Table(r)
				c.out.Linef("\n%s", terminal.Text(workflow.GetSource()))
				return nil
			})
		},
	}
	addJSONFlag(command, &asJSON)
	p.addFlags(command)
	return command
}

func registered(workflow *workflowv1.Workflow) string {
	if workflow.GetCreateTime() == nil {
		return "built in"
	}
	return localTime(workflow.GetCreateTime())
}
