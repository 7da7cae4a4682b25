package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/runmesh/internal/workspace"
)

// fetching is a command that gets a workspace's changes from a run's id.
type fetching struct {
	syncing
	place place
	seq   int64
}

func (f *fetching) addFetchFlags(command *cobra.Command) {
	f.addSelectionFlags(command)
	addSeqFlag(command, &f.seq)
}

func (c console) fetch(ctx context.Context, f *fetching, runID string) (result *workspace.Result, err error) {
	err = c.withMesh(ctx, &f.place, answers, func(ctx context.Context, s server) error {
		run, err := s.Get(ctx, runID)
		if err != nil {
			return err
		} else if !event.Final(run.GetStatus()) && f.seq == 0 {
			c.warn("the run has not ended, so these are its changes so far")
		}
		result, err = workspace.Fetch(ctx, s.Client, runID, f.seq, workspace.Selection{Filters: f.chosen.Filters, Limit: f.limit()})
		return err
	})
	if errors.As(err, new(*workspace.TooLargeError)) {
		err = exitError{exitUsage, err}
	}
	return result, err
}

func runsPatchCommand(c console) *cobra.Command {
	var (
		f       fetching
		to      destination
		summary bool
	)
	command := onRun(&f.place, "patch", "Print what a run changed in its workspace, as a patch in git's format", func(ctx context.Context, id string) error {
		result, err := c.fetch(ctx, &f, id)
		switch {
		case err != nil:
			return err
		case summary:
			c.summarize(result, len(result.Changes))
			return nil
		case len(result.Changes) == 0:
			c.note("no file changed")
		}
		if to.path == "" && c.out.IsScreen() {
			c.showPatch(workspace.Patch(result.Changes))
			return nil
		}
		return c.save(to, standardOutput, workspace.Patch(result.Changes))
	})
	command.Example = "  runmesh runs patch run_ID --summary\n  runmesh runs patch run_ID --exclude package-lock.json | git apply"
	f.addFetchFlags(command)
	to.addFlags(command, "save the patch in `FILE`")
	command.Flags().BoolVar(&summary, "summary", false, "list the changes, and print no patch")
	command.MarkFlagsMutuallyExclusive("summary", "out")
	return command
}

func runsApplyCommand(c console) *cobra.Command {
	var f fetching
	command := &cobra.Command{
		Use:   "apply ID DIR",
		Short: "Apply what a run changed in its workspace to a folder",
		Long: `Apply what a run changed in its workspace to a folder: all of it, or nothing.
Edits that were made in the folder meanwhile are kept. If one clashes with the run's, nothing is applied.`,
		Example: "  runmesh runs apply run_ID .\n  runmesh runs apply run_ID app --exclude '*.lock'",
		Args:    between(2, 2, "a run's id and the folder to change"),
		ValidArgsFunction: func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return nil, cobra.ShellCompDirectiveFilterDirs
			}
			return firstArgument(completeFromMesh(&f.place, runIDs))(command, args, typed)
		},
		RunE: func(command *cobra.Command, args []string) error {
			if f.dir = args[1]; f.dir == "" {
				return usagef("name the folder to change")
			} else if err := f.open(&f.place); err != nil {
				return err
			}
			defer f.folder.Close()
			result, err := c.fetch(command.Context(), &f, args[0])
			if err != nil {
				return err
			}
			if c.summarize(result, mostChangesShown); len(result.Changes) == 0 {
				return nil
			}
			return c.apply(&f.syncing, result)
		},
	}
	f.addFetchFlags(command)
	f.place.addFlags(command)
	return command
}
