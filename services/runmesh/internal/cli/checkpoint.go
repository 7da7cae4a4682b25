package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/internal/config"
)

func runsCheckpointCommand(c console) *cobra.Command {
	var (
		p    place
		turn *int32
		to   destination
	)
	command := &cobra.Command{
		Use:   "checkpoint ID [AGENT]",
		Short: "Print an agent's conversation as a file from which any mesh can go on",
		Long: `Print an agent's conversation at the start of a turn, as a file for "runmesh run --agent-checkpoint".

AGENT is an id from "runmesh runs agents", and may be left out when only one step has an agent.`,
		Example:           "  runmesh runs checkpoint run_ID research --turn 3 --out research.json",
		Args:              between(1, 2, "a run's id"),
		ValidArgsFunction: completeWithinRun(&p, runIDs, agentIDs),
		RunE: func(command *cobra.Command, args []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				id, err := chooseAgent(ctx, s, &p, args)
				if err != nil {
					return err
				}
				checkpoint, err := s.AgentCheckpoint(ctx, args[0], id, turn)
				if err != nil {
					return err
				}
				return c.save(to, standardOutput, checkpoint)
			})
		},
	}
	command.Flags().Func("turn", "keep the agent's first `N` turns, and not all before its latest", turnSetter(&turn))
	to.addFlags(command, "write to `FILE`, and not to standard output")
	p.addFlags(command)
	return command
}

func readCheckpoint(path string, limits config.Limits) (string, error) {
	text, err := readText(path, "run_input", limits.RunInput, limits)
	// The server would take an empty one for none, and start the agent afresh.
	if err == nil && strings.TrimSpace(text) == "" {
		return "", usagef("%s: the checkpoint is damaged: the file is empty", path)
	}
	return text, err
}
