package cli

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/runmesh/internal/starter"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func initCommand(c console) *cobra.Command {
	return &cobra.Command{
		Use:               "init [DIR]",
		Short:             "Write an example agent that runs with no key",
		Long:              "Write an example agent that runs with no key, into DIR or the current folder. No file is overwritten.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: firstArgument(cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)),
		RunE: func(_ *cobra.Command, args []string) error {
			return c.writeStarter(filepath.Clean(append(args, ".")[0]))
		},
	}
}

func (c console) writeStarter(dir string) error {
	if err := starter.Write(dir); errors.Is(err, fs.ErrExist) {
		return usagef("%w, so nothing was written; name a new folder: runmesh init DIR", err)
	} else if err != nil {
		return err
	}
	var rows [][]string
	for _, file := range starter.Files {
		path := terminal.Line(filepath.Join(dir, file.Name))
		rows = append(rows, []string{markGood + " " + path, terminal.Faint.Render(file.Purpose)})
	}
	c.out.Table(rows)

	// A config in the current folder would win over the new one, so the command may have to name it.
	words := []string{"run", filepath.Join(dir, starter.Workflow)}
	written := filepath.Join(dir, config.DefaultFile)
	if found := (&place{workflowFile: words[1]}).configFile(); found != written {
		words = append(words, "--config", written)
	}
	run := terminal.Line(commandLine(words...))
	c.out.Linef("\nRun it:\n  %s", terminal.Accent.Render(run))
	c.out.Linef("\nIts model is scripted. For a real one, set ANTHROPIC_API_KEY, or use openai/MODEL, gemini/MODEL or ollama/MODEL:\n  %s",
		terminal.Accent.Render(run+" --model anthropic/claude-sonnet-4-5"))
	return nil
}
