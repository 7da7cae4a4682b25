package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func runsCommand(c console) *cobra.Command {
	return noun("runs", "List, show and watch runs", runsListCommand(c), runsShowCommand(c), runsWatchCommand(c))
}

func runsListCommand(c console) *cobra.Command {
	var (
		p       place
		options client.ListOptions
		limit   uint16
		asJSON  bool
	)
	command := &cobra.Command{
		Use:               "list",
		Short:             "List runs, newest first",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				runs, more, err := collect(s.List(ctx, options), int(limit))
				if err != nil {
					return err
				}
				if more {
					defer c.note(fmt.Sprintf("these are the newest %d; --limit 0 lists all", limit))
				}
				if asJSON {
					return c.writeJSON(&runv1.ListRunsResponse{Runs: runs})
				}
				c.listRuns(runs)
				return nil
			})
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Workflow, "workflow", "", "list only the runs of the workflow `NAME`")
	flags.Var((*statusFlag)(&options.Status), "status", "list only the runs that are "+strings.Join(statusNames(), ", "))
	flags.Uint16Var(&limit, "limit", 20, "list at most `N` runs; 0 lists all")
	_ = command.RegisterFlagCompletionFunc("workflow", completeFromMesh(&p, workflowNames))
	_ = command.RegisterFlagCompletionFunc("status", completeFrom(statusNames()...))
	addJSONFlag(command, &asJSON)
	p.addFlags(command)
	return command
}

func (c console) listRuns(runs []*runv1.Run) {
	if len(runs) == 0 {
		c.note("no runs")
		return
	}
	rows := [][]string{terminal.Header("ID", "WORKFLOW", "STATUS", "STARTED", "TOOK")}
	for _, run := range runs {
		rows = append(rows, []string{
			terminal.Line(run.GetId()), terminal.Line(run.GetWorkflow()), styledStatus(run), localTime(run.GetCreateTime()), elapsed(run),
		})
	}
	c.out.Table(rows)
}

func runsShowCommand(c console) *cobra.Command {
	var (
		p      place
		asJSON bool
	)
	command := &cobra.Command{
		Use:               "show ID",
		Short:             "Show a run as it is now",
		Args:              exactlyOne("a run's id"),
		ValidArgsFunction: firstArgument(completeFromMesh(&p, runIDs)),
		RunE: func(command *cobra.Command, args []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				run, err := s.Get(ctx, args[0])
				if err != nil {
					return err
				}
				if asJSON {
					return c.writeJSON(run)
				}
				c.showRun(run)
				return nil
			})
		},
	}
	addJSONFlag(command, &asJSON)
	p.addFlags(command)
	return command
}

func (c console) showRun(run *runv1.Run) {
	var r record
	r.add("run", run.GetId())
	r.add("workflow", run.GetWorkflow())
	r.add("version", run.GetVersion())
	r.add("digest", run.GetDigest())
	r.addStyled("status", styledStatus(run))
	for _, wait := range run.GetWaitingOn() {
		r.add("waiting on", fmt.Sprintf("%s in step %s", wait.GetKind(), wait.GetStep()))
	}
	r.add("started", localTime(run.GetCreateTime()))
	r.add("took", elapsed(run))
	r.add("usage", terminal.Usage(run.GetUsage()))
	for _, file := range run.GetAttachments() {
		r.add("attachment", terminal.Facts(file.GetName(), units.Size(file.GetSize()).String(), file.GetId()))
	}
	r.add("input", preview(run.GetInput()))
	r.add("output", preview(run.GetOutput()))
	if run.GetError() != nil {
		r.add("error", describeError(run.GetError()))
	}
	c.out.Table(r)
}

// preview indents a value, and cuts one that would push the rest of the record off the screen.
func preview(value *corev1.Json) string {
	const mostLines, mostCharacters = 40, 4000
	var whole strings.Builder
	if terminal.WriteJSON(&whole, []byte(value.GetText())) != nil {
		return ""
	}
	lines := strings.SplitAfterN(fmt.Sprintf("%.*s", mostCharacters, whole.String()), "\n", mostLines+1)
	shown := strings.Join(lines[:min(len(lines), mostLines)], "")
	if len(shown) < whole.Len() {
		return strings.TrimSuffix(shown, "\n") + "\n… (--json prints it whole)"
	}
	return shown
}

func runsWatchCommand(c console) *cobra.Command {
	var p place
	command := &cobra.Command{
		Use:               "watch ID",
		Short:             "Follow a run to its end and print its output",
		Long:              "Follow a run from its beginning to its end, and print its output, as \"runmesh run\" does.\nWith no server running, this also takes an unfinished run up where it stopped.",
		Args:              exactlyOne("a run's id"),
		ValidArgsFunction: firstArgument(completeFromMesh(&p, runIDs)),
		RunE: func(command *cobra.Command, args []string) error {
			return c.withMesh(command.Context(), &p, need{advance: true, resume: args[0]}, func(ctx context.Context, s server) error {
				// A watch would wait for ever for a server that is not there.
				run, err := s.Get(ctx, args[0])
				if err != nil {
					return err
				}
				return c.follow(ctx, s, &p, *cmp.Or(p.resumed, &unfinished{Run: run.GetId()}))
			})
		},
	}
	p.addFlags(command)
	return command
}

func elapsed(run *runv1.Run) string {
	end := time.Now()
	if run.GetEndTime() != nil {
		end = run.GetEndTime().AsTime()
	}
	return terminal.Duration(end.Sub(run.GetCreateTime().AsTime()))
}

func statusName(status runv1.RunStatus) string {
	return strings.ToLower(strings.TrimPrefix(status.String(), "RUN_STATUS_"))
}

func statusNames() []string {
	var names []string
	for status := runv1.RunStatus_RUN_STATUS_PENDING; int(status) < len(runv1.RunStatus_name); status++ {
		names = append(names, statusName(status))
	}
	return names
}

func styledStatus(run *runv1.Run) string {
	style := terminal.Warn
	switch run.GetStatus() {
	case runv1.RunStatus_RUN_STATUS_COMPLETED:
		style = terminal.Good
	case runv1.RunStatus_RUN_STATUS_FAILED:
		style = terminal.Bad
	case runv1.RunStatus_RUN_STATUS_RUNNING:
		style = terminal.Accent
	}
	return style.Render(statusName(run.GetStatus()))
}

type statusFlag runv1.RunStatus

func (s *statusFlag) Type() string { return "STATUS" }

func (s *statusFlag) String() string {
	if *s == 0 {
		return ""
	}
	return statusName(runv1.RunStatus(*s))
}

func (s *statusFlag) Set(name string) error {
	if *s = statusFlag(runv1.RunStatus_value["RUN_STATUS_"+strings.ToUpper(name)]); *s == 0 {
		return fmt.Errorf("no such status; %s", yamldoc.Hint(name, statusNames()))
	}
	return nil
}
