package cli

import (
	"context"
	"errors"
	"io"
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
	var (
		r     runRequest
		build bool
	)
	p := &r.place
	command := &cobra.Command{
		Use:               "register PATH...",
		Short:             "Store workflows, so that they can be run by name",
		Long:              "Store workflows, so that they can be run by name. A .ts, .js or .py file is bundled with what it imports.\nA folder stands for the workflow files and programs in it and below it. A file goes after those that it uses.\nA bad file or a failed build is reported, and the others are still registered.",
		Args:              atLeastOne("a workflow file or a folder"),
		ValidArgsFunction: completeWorkflowFiles,
		RunE: func(command *cobra.Command, paths []string) error {
			p.workflowFile = paths[0]
			limits := p.limits()
			files := lendersFirst(c.readWorkflows(paths, limits), limits)
			return c.withMesh(command.Context(), p, need{advance: build}, func(ctx context.Context, s server) error {
				return c.registerAll(ctx, s, files, func(workflow *workflowv1.Workflow) error {
					if !build {
						return nil
					}
					return c.build(ctx, s, workflow, &r)
				})
			})
		},
	}
	command.Flags().BoolVar(&build, "build", false, "run each workflow once, and keep its sandbox as a snapshot for others' sandbox.from")
	p.addFlags(command)
	return command
}

func (c console) registerAll(ctx context.Context, s server, files []workflowFile, then func(*workflowv1.Workflow) error) error {
	var failed faults
	for _, file := range files {
		workflow, err := c.registerAndSay(ctx, s, file)
		if err == nil {
			err = then(workflow)
		}
		if isFilesFault(err) {
			failed = append(failed, err)
		} else if err != nil {
			return append(failed, err)
		}
	}
	return failed.orNil()
}

func (c console) registerAndSay(ctx context.Context, s server, file workflowFile) (*workflowv1.Workflow, error) {
	workflow, err := register(ctx, s, file)
	if err == nil {
		c.out.Linef("%s %s  %s", markGood, terminal.Line(file.path), terminal.Faint.Render(shortRef(workflow)))
	}
	return workflow, err
}

// build shows a set-up run's progress, and in place of its output the snapshot's name.
func (c console) build(ctx context.Context, s server, workflow *workflowv1.Workflow, r *runRequest) error {
	quiet := c
	quiet.raw, r.options.Snapshot = io.Discard, new(true)
	err := quiet.start(ctx, s, workflow, r)
	if err == nil {
		c.out.Linef("%s built; start from it with sandbox: {from: %s}", markGood, snapshotName(workflow.GetName(), workflow.GetVersion()))
	}
	return err
}

// isFilesFault tells a bad file, or one whose build's run failed, from a server in trouble.
func isFilesFault(err error) bool {
	if worded, ok := errors.AsType[exitError](err); ok && worded.code == exitFailed {
		return true
	}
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
	var problems yamldoc.Problems
	for _, problem := range client.Problems(err) {
		at := yamldoc.Position{Line: int(problem.GetLine()), Column: int(problem.GetColumn())}
		problems.List = append(problems.List, yamldoc.Problem{Position: at, Message: problem.GetMessage()})
	}
	switch {
	case len(problems.List) > 0:
		return nil, file.blame(&problems)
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
