package cli

import (
	"context"
	"iter"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func runsSteerCommand(c console) *cobra.Command {
	var (
		p       place
		agentID string
	)
	command := &cobra.Command{
		Use:               "steer ID TEXT",
		Short:             "Give a running agent a message, which it reads before its next turn",
		Example:           `  runmesh runs steer run_hkvyqeek3fuqedbugxec2pzk 'Use metric units.'`,
		Args:              between(2, 2, "a run's id and a message"),
		ValidArgsFunction: firstArgument(completeFromMesh(&p, runIDs)),
		RunE: func(command *cobra.Command, args []string) error {
			return c.change(command.Context(), &p, args[0], func(ctx context.Context, s server) (string, error) {
				_, err := s.Steer(ctx, args[0], agentID, strings.ToValidUTF8(args[1], "\ufffd"))
				return "steered " + args[0], err
			})
		},
	}
	command.Flags().StringVar(&agentID, "agent", "", "steer the agent `ID`, which is a step's path or a sub-agent's id; needed when several steps have one running")
	_ = command.RegisterFlagCompletionFunc("agent", completeFlagWithinRun(&p, agentIDs))
	p.addFlags(command)
	return command
}

func runsAgentsCommand(c console) *cobra.Command {
	var runID string
	l := listing[*agentv1.Agent]{
		empty:  "the run has started no agent",
		fetch:  func(ctx context.Context, s server) iter.Seq2[*agentv1.Agent, error] { return s.Agents(ctx, runID) },
		reply:  func(all []*agentv1.Agent) proto.Message { return &agentv1.ListAgentsResponse{Agents: all} },
		header: []string{"ID", "SEQ", "NAME", "MODEL", "STATE", "STOPPED", "UPTIME", "TURNS", "MODEL_CALLS", "TOOL_CALLS", "TOKENS", "COST", "ERRORS", "LAST_ERROR"},
		rows: func(a *agentv1.Agent) [][]string {
			health, count := a.GetHealth(), func(n int32) string { return strconv.Itoa(int(n)) }
			return [][]string{{
				cell(a.GetId()), strconv.FormatInt(a.GetStartSeq(), 10), cell(a.GetName()), cell(a.GetModel()), stateName(a), cell(a.GetStopReason()),
				terminal.Duration(health.GetUptime().AsDuration()), count(health.GetTurns()), count(health.GetModelCalls()), count(health.GetToolCalls()),
				strconv.FormatInt(health.GetUsage().GetInputTokens()+health.GetUsage().GetOutputTokens(), 10), cell(terminal.Cost(health.GetUsage())),
				count(health.GetErrors()), shortCell(health.GetLastError().GetMessage()),
			}}
		},
	}
	command := l.ofRun(c, "agents", "List a run's agents and sub-agents, with their state and health", &runID)
	command.Flags().Uint16Var(&l.limit, "limit", 100, "list at most `N` agents; 0 lists all")
	return command
}

func stateName(agent *agentv1.Agent) string {
	return strings.ToLower(strings.TrimPrefix(agent.GetState().String(), "AGENT_STATE_"))
}

func agentIDs(ctx context.Context, s server, runID string) (words []cobra.Completion, err error) {
	const first = 100
	agents, _, err := collect(s.Agents(ctx, runID), first)
	for _, agent := range agents {
		words = append(words, cobra.CompletionWithDesc(agent.GetId(), terminal.Facts(cell(agent.GetName()), stateName(agent))))
	}
	return words, err
}
