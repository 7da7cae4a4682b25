package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
	"github.com/runmesh/runmesh/services/scheduler"
)

func graphCommand(c console) *cobra.Command {
	var (
		p      place
		asJSON bool
	)
	write := func(graph *workflowv1.Graph) error {
		if asJSON {
			return c.writeJSON(graph)
		}
		_, err := io.WriteString(c.raw, terminal.Text(scheduler.Mermaid(graph))+"\n")
		return err
	}
	command := &cobra.Command{
		Use:               "graph FILE|REF",
		Short:             "Print a workflow's graph as a Mermaid flowchart",
		Long:              "Print a workflow's graph as a Mermaid flowchart. A file needs no server.",
		Args:              exactlyOne("a workflow file or a registered workflow"),
		ValidArgsFunction: completeRunnable(&p),
		RunE: func(command *cobra.Command, args []string) error {
			if !namesFile(args[0]) {
				return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
					graph, err := s.Graph(ctx, args[0])
					if err != nil {
						return err
					}
					return write(graph)
				})
			}
			p.workflowFile = args[0]
			loaded, err := p.loadConfig()
			if err != nil {
				return err
			}
			file := readWorkflow(args[0], loaded.Limits)
			if file.err != nil {
				return file.err
			}
			graph, err := scheduler.Graph(file.source, loaded.Limits)
			if err != nil {
				return file.blame(err)
			}
			return write(graph)
		},
	}
	addJSONFlag(command, &asJSON)
	p.addFlags(command)
	return command
}
