package cli

import (
	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
	"github.com/runmesh/runmesh/services/scheduler"
)

func validateCommand(c console) *cobra.Command {
	var p place
	command := &cobra.Command{
		Use:               "validate PATH...",
		Short:             "Check workflow files, with no server",
		Long:              "Check workflow files and programs, with no server. A folder stands for those in it and below it.",
		Args:              atLeastOne("a workflow file"),
		ValidArgsFunction: completeWorkflowFiles,
		RunE: func(_ *cobra.Command, paths []string) error {
			p.workflowFile = paths[0]
			loaded, err := p.loadConfig()
			if err != nil {
				return err
			}
			var failed faults
			for _, file := range c.readWorkflows(paths, loaded.Limits) {
				if err := validate(file, loaded.Limits); err != nil {
					failed = append(failed, err)
				} else {
					c.out.Linef("%s %s", markGood, terminal.Line(file.path))
				}
			}
			return failed.orNil()
		},
	}
	p.addConfigFlag(command)
	return command
}

func validate(file workflowFile, limits config.Limits) error {
	if file.err != nil {
		return file.err
	}
	return file.blame(scheduler.Validate(file.source, limits))
}
