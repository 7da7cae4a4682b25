package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
	"github.com/runmesh/runmesh/services/scheduler"
)

func registerCommand(c console) *cobra.Command {
	var p place
	command := &cobra.Command{
		Use:               "register PATH...",
		Short:             "Store workflows, so that they can be run by name",
		Long:              "Store workflows, so that they can be run by name. A folder stands for the workflow files in it\nand below it. A file goes after those that it uses. A bad file is reported, and the others are still registered.",
		Args:              atLeastOne("a workflow file or a folder"),
		ValidArgsFunction: completeWorkflowFiles,
		RunE: func(command *cobra.Command, paths []string) error {
			p.workflowFile = paths[0]
			limits := p.limits()
			files := lendersFirst(c.readWorkflows(paths, limits), limits)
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
		if err := c.registerAndSay(ctx, s, file); isFilesFault(err) {
			failed = append(failed, err)
		} else if err != nil {
			return err
		}
	}
	return failed.orNil()
}

func (c console) registerAndSay(ctx context.Context, s server, file workflowFile) error {
	workflow, err := register(ctx, s, file)
	if err == nil {
		c.out.Linef("%s %s  %s", markGood, terminal.Line(file.path), terminal.Faint.Render(shortRef(workflow)))
	}
	return err
}

// isFilesFault tells a bad file from a server in trouble.
func isFilesFault(err error) bool {
	return exitCode(err) == exitUsage || exitCode(err) == exitNotFound
}

// lendersFirst puts each file after those whose names it uses, and otherwise keeps their order. A
// bad file and a cycle are left for the server to refuse.
func lendersFirst(files []workflowFile, limits config.Limits) []workflowFile {
	named, uses := map[string][]int{}, make([][]string, len(files))
	for i, file := range files {
		if name, refs, err := scheduler.Outline(file.source, limits); err == nil {
			named[name], uses[i] = append(named[name], i), refs
		}
	}
	var ordered []workflowFile
	placed := make([]bool, len(files))
	var place func(int)
	place = func(i int) {
		if placed[i] {
			return
		}
		placed[i] = true
		for _, ref := range uses[i] {
			name, _, _ := strings.Cut(ref, "@")
			for _, lender := range named[name] {
				place(lender)
			}
		}
		ordered = append(ordered, files[i])
	}
	for i := range files {
		place(i)
	}
	return ordered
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
