package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/runmesh/internal/progress"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func runsTranscriptCommand(c console) *cobra.Command {
	var (
		p            place
		asJSON       bool
		startSeq, at int64
	)
	command := &cobra.Command{
		Use:               "transcript ID [AGENT]",
		Short:             "Print all that an agent has said, been told and done",
		Long:              "Print all that an agent has said, been told and done.\n\nAGENT is an id from \"runmesh runs agents\", and may be left out when only one step has an agent.",
		Args:              between(1, 2, "a run's id"),
		ValidArgsFunction: completeWithinRun(&p, runIDs, agentIDs),
		RunE: func(command *cobra.Command, args []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				id, err := chooseAgent(ctx, s, &p, args)
				if err != nil {
					return err
				}
				agent, entries, err := readTranscript(ctx, s, args[0], id, startSeq, at)
				if err != nil {
					return err
				}
				if asJSON {
					return c.writeJSON(&agentv1.GetAgentResponse{Agent: agent, Transcript: entries})
				}
				c.out.Linef("%s  %s", terminal.Strong.Render(cell(agent.GetId())), cell(terminal.Facts(agent.GetName(), stateName(agent), agent.GetStopReason())))
				// A runtime's messages hold no calls, so its arguments go with their results.
				called := slices.ContainsFunc(entries, func(entry *agentv1.Entry) bool {
					return slices.ContainsFunc(entry.GetMessage().GetParts(), func(part *modelv1.Part) bool { return part.GetToolCall() != nil })
				})
				for _, entry := range entries {
					if use := entry.GetToolUse(); use != nil && !called {
						c.showMessage(&modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT, Parts: []*modelv1.Part{
							{Content: &modelv1.Part_ToolCall{ToolCall: &modelv1.ToolCall{Name: use.GetName(), Arguments: use.GetArguments()}}},
						}})
					}
					c.showEntry(entry)
				}
				return nil
			})
		},
	}
	command.Flags().Int64Var(&startSeq, "seq", 0, "of a retried step's agents, print the one that \"runs agents\" lists with `SEQ`, and not the latest")
	command.Flags().Func("at", "print it as it was after the run's event numbered `N`", seqSetter(&at))
	command.MarkFlagsMutuallyExclusive("seq", "at")
	addJSONFlag(command, &asJSON)
	p.addFlags(command)
	return command
}

func readTranscript(ctx context.Context, s server, runID, agentID string, startSeq, at int64) (*agentv1.Agent, []*agentv1.Entry, error) {
	if at > 0 {
		return s.AgentAt(ctx, runID, agentID, at)
	}
	agent, err := s.Agent(ctx, runID, agentID, startSeq)
	if err != nil {
		return nil, nil, err
	}
	entries, _, err := collect(s.Transcript(ctx, agent), 0)
	return agent, entries, err
}

func chooseAgent(ctx context.Context, s server, p *place, args []string) (only string, _ error) {
	if len(args) == 2 {
		return args[1], nil
	}
	for agent, err := range s.Agents(ctx, args[0]) {
		switch {
		case err != nil:
			return "", err
		case agent.GetParent() != "":
		case only != "" && only != agent.GetId():
			return "", usagef("run %s has several agents; name one by its ID, from:\n  %s", args[0], p.commandLine("runs", "agents", args[0]))
		default:
			only = agent.GetId()
		}
	}
	if only == "" {
		return "", exitf(exitNotFound, "run %s has started no agent", args[0])
	}
	return only, nil
}

func (c console) showEntry(entry *agentv1.Entry) {
	switch content := entry.GetContent().(type) {
	case *agentv1.Entry_Message:
		c.showMessage(content.Message)
	case *agentv1.Entry_ToolUse:
		c.showToolUse(content.ToolUse)
	case *agentv1.Entry_Hook:
		c.passage("hook", terminal.Facts(content.Hook.GetName(), content.Hook.GetPhase(), content.Hook.GetAction()),
			append(terminal.Lines(cmp.Or(content.Hook.GetError(), content.Hook.GetReason())), payloadLines(content.Hook.GetValue().GetText())...))
	case *agentv1.Entry_Decision:
		c.passage("decision", progress.Decision(content.Decision), nil)
	case *agentv1.Entry_Compaction:
		var summary []string
		for _, passage := range content.Compaction.GetPassages() {
			summary = append(summary, partLines(passage.GetMessage())...)
		}
		c.passage("context", progress.Compaction(content.Compaction), summary)
	case *agentv1.Entry_Recall:
		c.passage("context", progress.Recollection(content.Recall), nil)
	case *agentv1.Entry_Reference:
		c.passage("left out", fmt.Sprintf("%s, in the run's event %d", units.Size(content.Reference.GetSize()), entry.GetSeq()), nil)
	}
}

func (c console) showToolUse(use *agentv1.ToolUse) {
	lines := append(payloadLines(use.GetResult().GetText()), terminal.Lines(use.GetError().GetMessage())...)
	facts := []string{
		use.GetName(), strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(use.GetOutcome().String(), "OUTCOME_"), "_", " ")),
		terminal.Duration(use.GetDuration().AsDuration()),
	}
	if files := len(use.GetAttachments()); files > 0 {
		facts = append(facts, english.Plural(files, "file", ""))
	}
	c.passage("tool", terminal.Facts(facts...), lines)
}

func (c console) showMessage(message *modelv1.Message) {
	c.passage(strings.ToLower(strings.TrimPrefix(message.GetRole().String(), "ROLE_")), message.GetModel(), partLines(message))
}

// partLines marks all but a message's text with a label.
func partLines(message *modelv1.Message) (lines []string) {
	labelled := func(label string, below []string) {
		lines = append(lines, terminal.Accent.Render(cell(label)))
		for _, line := range below {
			lines = append(lines, "  "+line)
		}
	}
	for _, part := range message.GetParts() {
		switch content := part.GetContent().(type) {
		case *modelv1.Part_Text:
			lines = append(lines, wholeLines(content.Text)...)
		case *modelv1.Part_Thinking:
			labelled("(thinking)", wholeLines(content.Thinking.GetText()))
		case *modelv1.Part_ToolCall:
			call := content.ToolCall
			labelled("→ "+call.GetName(), terminal.Exact(cmp.Or(call.GetMalformedArguments(), call.GetArguments().GetText())))
		case *modelv1.Part_ToolResult:
			labelled("← "+content.ToolResult.GetName(), wholeLines(content.ToolResult.GetText()))
		case *modelv1.Part_Media:
			labelled("("+terminal.Facts(content.Media.GetName(), content.Media.GetMimeType())+")", nil)
		}
	}
	return lines
}

// passage indents what was said, so that none of it can pass for the start of another.
func (c console) passage(kind, about string, lines []string) {
	heading := terminal.Strong.Render(kind)
	if about != "" {
		heading += "  " + terminal.Faint.Render(terminal.Line(about))
	}
	c.out.Linef("\n%s", heading)
	for _, line := range lines {
		c.out.Linef("%s", strings.TrimRight("  "+line, " "))
	}
}
