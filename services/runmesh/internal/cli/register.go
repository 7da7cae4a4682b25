package cli

import (
	"context"

	"github.com/spf13/cobra"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func registerCommand(c console) *cobra.Command {
	var p place
	command := &cobra.Command{
		Use:               "register PATH...",
		Short:             "Store workflows, so that they can be run by name",
		Long:              "Store workflows, so that they can be run by name. A folder stands for the workflow files in it.\nA bad file is reported, and the others are still registered.",
		Args:              atLeastOne("a workflow file or a folder"),
		ValidArgsFunction: completeWorkflowFiles,
		RunE: func(command *cobra.Command, paths []string) error {
			p.workflowFile = paths[0]
			files := c.readWorkflows(paths, p.limits())
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				return c.registerAll(ctx, s, files)
			})
		},
	}
	p.addFlags(command)
	return command
}

func (c console) registerAll(ctx context.Context, s server, files []workflowFile) error {
	var failed faults
	for _, file := range files {
		workflow, err := register(ctx, s, file)
		switch exitCode(err) {
		case 0:
			c.out.Linef("%s %s  %s", markGood, terminal.Line(file.path), terminal.Faint.Render(shortRef(workflow)))
		case exitUsage, exitNotFound:
			failed = append(failed, err)
		default:
			return err
		}
	}
	return failed.orNil()
}

func register(ctx context.Context, s server, file workflowFile) (*workflowv1.Workflow, error) {
	if file.err != nil {
		return nil, file.err
	}
	workflow, err := s.Register(ctx, file.source)
	problems := yamldoc.Problems{File: file.path}
	for _, problem := range client.Problems(err) {
		at := yamldoc.Position{Line: int(problem.GetLine()), Column: int(problem.GetColumn())}
		problems.List = append(problems.List, yamldoc.Problem{Position: at, Message: problem.GetMessage()})
	}
	switch {
	case len(problems.List) > 0:
		return nil, badFile(&problems)
	case exitCode(err) == exitUsage:
		return nil, about(file.path, err)
	default:
		return workflow, err
	}
}

// shortRef returns the shortest reference that means this definition for good.
func shortRef(workflow *workflowv1.Workflow) string {
	if workflow.GetVersion() == "" {
		return terminal.Line(client.Ref(workflow))
	}
	return terminal.Line(workflow.GetName() + "@" + workflow.GetVersion())
}
