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
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/runmesh/internal/progress"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func runsCommand(c console) *cobra.Command {
	return noun("runs", "List, watch, control and fork runs", runsListCommand(c), runsShowCommand(c), runsWatchCommand(c),
		runsAgentsCommand(c), runsTranscriptCommand(c), runsSteerCommand(c),
		runsCancelCommand(c), runsPauseCommand(c), runsResumeCommand(c), runsSignalCommand(c), runsDeleteCommand(c),
		runsForkCommand(c), runsRetryCommand(c), runsEventsCommand(c), runsStateCommand(c), runsFilesCommand(c), runsCatCommand(c), runsDiffCommand(c),
		runsPatchCommand(c), runsApplyCommand(c), runsCheckpointCommand(c), runsRecordCommand(c), runsTokenCommand(c), runsExportCommand(c), runsVerifyCommand(c))
}

func runsShowCommand(c console) *cobra.Command {
	var (
		p      place
		asJSON bool
	)
	command := onRun(&p, "show", "Show a run as it is now", func(ctx context.Context, id string) error {
		return c.withMesh(ctx, &p, answers, func(ctx context.Context, s server) error {
			run, err := s.Get(ctx, id)
			if err != nil {
				return err
			}
			if asJSON {
				return c.writeJSON(run)
			}
			c.out.Table(describeRun(run, elapsed(run)))
			return nil
		})
	})
	addJSONFlag(command, &asJSON)
	return command
}

func describeRun(run *runv1.Run, took string) (r record) {
	r.add("run", run.GetId())
	r.add("workflow", run.GetWorkflow())
	r.add("version", run.GetVersion())
	r.add("digest", run.GetDigest())
	r.add("principal", run.GetPrincipal())
	r.add("parent", run.GetParentRunId())
	if run.GetRootRunId() != run.GetParentRunId() {
		r.add("root", run.GetRootRunId())
	}
	if source := run.GetSource(); source != nil {
		r.add("source", fmt.Sprintf("%s, after its event %d", progress.Origin(source), source.GetSeq()))
	}
	r.addStyled("status", styledStatus(run))
	for _, wait := range run.GetWaitingOn() {
		r.add("waiting on", describeWait(wait))
	}
	r.add("started", localTime(run.GetCreateTime()))
	r.add("took", took)
	r.add("usage", terminal.Usage(run.GetUsage()))
	for _, file := range run.GetAttachments() {
		r.add("attachment", terminal.Facts(file.GetName(), units.Size(file.GetSize()).String(), file.GetId()))
	}
	r.add("metadata", preview(run.GetMetadata()))
	r.add("input", preview(run.GetInput()))
	r.add("output", preview(run.GetOutput()))
	if run.GetError() != nil {
		r.add("error", describeError(run.GetError()))
	}
	return r
}

func describeWait(wait *runv1.Wait) string {
	words := strings.TrimSpace(wait.GetKind() + " " + wait.GetName())
	if wait.GetStep() != "" {
		words += " in step " + wait.GetStep()
	}
	if wait.GetEndTime() != nil {
		words += ", until " + localTime(wait.GetEndTime())
	}
	return terminal.Line(words)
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
	var f following
	command := onRun(&f.place, "watch", "Follow a run to its end and print its output", func(ctx context.Context, id string) error {
		if err := makeOutFolder(f.out); err != nil {
			return err
		}
		return c.withMesh(ctx, &f.place, need{advance: true, resume: id}, func(ctx context.Context, s server) error {
			// A watch would wait for ever for a server that is not there.
			run, err := s.Get(ctx, id)
			if err != nil {
				return err
			}
			c.remember(s, &f.place, *cmp.Or(f.resumed, &unfinished{Run: id}))
			return c.follow(ctx, s, &f, run)
		})
	})
	command.Long = `Follow a run from its beginning to its end, and print its output, as "runmesh run" does.
With no server running, this also takes an unfinished run up where it stopped.
Ctrl-C stops watching; it does not cancel the run.`
	f.addFollowFlags(command)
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
