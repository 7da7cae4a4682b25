package cli

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// recordingSuffix ends the name of each recording in a folder.
const recordingSuffix = ".recording.yaml"

func runsRecordCommand(c console) *cobra.Command {
	var (
		p  place
		to destination
	)
	command := onRun(&p, "record", "Save a run that has ended as a test", func(ctx context.Context, id string) error {
		return c.withMesh(ctx, &p, answers, func(ctx context.Context, s server) error {
			run, err := s.Get(ctx, id)
			if err != nil {
				return err
			}
			recording, warning, err := s.Record(ctx, id)
			if err != nil {
				return err
			}
			if warning != "" {
				c.log.Linef("%s %s", terminal.Warn.Bold(true).Render("warning:"), terminal.Text(warning))
			}
			return c.save(to, filepath.Base(run.GetWorkflow()+recordingSuffix), recording)
		})
	})
	command.Long = `Save a run that has ended as a file that "runmesh test" replays. It is redacted as every read is.`
	command.Example = "  runmesh runs record run_ID --out tests/refund" + recordingSuffix
	to.addFlags(command, "write to `FILE`, or with - to standard output (default WORKFLOW"+recordingSuffix+")")
	return command
}
