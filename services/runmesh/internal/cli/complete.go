package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// lookup asks a mesh for the words that could come next.
type lookup func(context.Context, server) ([]cobra.Completion, error)

// runLookup asks it for the names of something that a run has.
type runLookup func(ctx context.Context, s server, runID string) ([]cobra.Completion, error)

// completeFromMesh asks only a mesh that is already running: a key press must not start one.
func completeFromMesh(p *place, look lookup) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, _ string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), 2*time.Second)
		defer cancel()
		if at, found := runningServer(p); found {
			_ = call(ctx, server{target: at}, func(ctx context.Context, s server) (err error) {
				words, err = look(ctx, s)
				return err
			})
		}
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// completeWithinRun completes a run's id, and then the name of something that the run has.
func completeWithinRun(p *place, runs lookup, within runLookup) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) != 1 {
			return firstArgument(completeFromMesh(p, runs))(command, args, typed)
		}
		return completeFromMesh(p, func(ctx context.Context, s server) ([]cobra.Completion, error) { return within(ctx, s, args[0]) })(command, args, typed)
	}
}

// completeFlagWithinRun completes a flag with the name of something that the first argument's run has.
func completeFlagWithinRun(p *place, within runLookup) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeWithinRun(p, runIDs, within)(command, args[:1], typed)
	}
}

func runningServer(p *place) (at target, found bool) {
	if address := os.Getenv("RUNMESH_ADDR"); address != "" {
		at, err := targetAt(address, p)
		return at, err == nil
	}
	dataDir, err := p.dataDir()
	if err != nil {
		return target{}, false
	}
	running, found := mesh.Find(dataDir)
	return targetOf(running), found
}

func runIDs(ctx context.Context, s server) (words []cobra.Completion, err error) {
	const newest = 50
	runs, _, err := collect(s.Runs(ctx, client.ListOptions{}), newest)
	for _, run := range runs {
		about := terminal.Facts(run.GetWorkflow(), statusName(run.GetStatus()), localTime(run.GetCreateTime()))
		words = append(words, cobra.CompletionWithDesc(run.GetId(), terminal.Line(about)))
	}
	return words, err
}

func workflowNames(ctx context.Context, s server) (words []cobra.Completion, err error) {
	workflows, _, err := collect(s.Workflows(ctx), 0)
	for _, workflow := range workflows {
		words = append(words, cobra.CompletionWithDesc(workflow.GetName(), terminal.Line(workflow.GetDescription())))
	}
	return words, err
}

// completeRunnable offers the registered names that match what was typed, and otherwise files.
func completeRunnable(p *place) cobra.CompletionFunc {
	return firstArgument(func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		names, _ := completeFromMesh(p, workflowNames)(command, args, typed)
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) })
		if len(names) == 0 {
			return completeWorkflowFiles(command, args, typed)
		}
		// A shell that is given words offers no files of its own.
		for _, extension := range workflowExtensions {
			files, _ := filepath.Glob(typed + "*." + extension)
			names = append(names, files...)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	})
}

func completeWorkflowFiles(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return workflowExtensions, cobra.ShellCompDirectiveFilterFileExt
}

func completeFrom(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(command, args, typed)
	}
}
