package cli

import (
	"cmp"
	"context"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func workflowsCommand(c console) *cobra.Command {
	return noun("workflows", "List and show registered workflows", workflowsListCommand(c), workflowsShowCommand(c))
}

func workflowsListCommand(c console) *cobra.Command {
	var (
		p      place
		asJSON bool
	)
	command := &cobra.Command{
		Use:               "list",
		Short:             "List the latest definition of each workflow",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				workflows, _, err := collect(s.Workflows(ctx), 0)
				if err != nil {
					return err
				}
				if asJSON {
					return c.writeJSON(&workflowv1.ListWorkflowsResponse{Workflows: workflows})
				}
				c.listWorkflows(workflows)
				return nil
			})
		},
	}
	addJSONFlag(command, &asJSON)
	p.addFlags(command)
	return command
}

func (c console) listWorkflows(workflows []*workflowv1.Workflow) {
	if len(workflows) == 0 {
		c.note("no workflows")
		return
	}
	const longestDescription = 60
	rows := [][]string{terminal.Header("NAME", "VERSION", "REGISTERED", "DESCRIPTION")}
	for _, workflow := range workflows {
		rows = append(rows, []string{
			terminal.Line(workflow.GetName()),
			cmp.Or(terminal.Line(workflow.GetVersion()), "-"),
			localTime(workflow.GetCreateTime()),
			ansi.Truncate(terminal.Line(workflow.GetDescription()), longestDescription, "…"),
		})
	}
	c.out.Table(rows)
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
				r.add("registered", localTime(workflow.GetCreateTime()))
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
