package cli

import (
	"context"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/client"
)

func runsListCommand(c console) *cobra.Command {
	options := client.ListOptions{Metadata: map[string]string{}}
	l := listing[*runv1.Run]{
		empty:  "no runs",
		fetch:  func(ctx context.Context, s server) iter.Seq2[*runv1.Run, error] { return s.Runs(ctx, options) },
		reply:  func(runs []*runv1.Run) proto.Message { return &runv1.ListRunsResponse{Runs: runs} },
		header: []string{"ID", "WORKFLOW", "STATUS", "STARTED", "TOOK", "TOKENS", "COST"},
		rows: func(run *runv1.Run) [][]string {
			usage := run.GetUsage()
			return [][]string{{
				cell(run.GetId()), cell(run.GetWorkflow()), styledStatus(run), localTime(run.GetCreateTime()), elapsed(run),
				tokensCell(usage.GetInputTokens() + usage.GetOutputTokens()), costCell(usage),
			}}
		},
	}
	command := l.command(c, "List runs, newest first")
	command.Example = "  runmesh runs list --status failed --since 24h\n  runmesh runs list --metadata customer=4711"
	flags := command.Flags()
	flags.StringVar(&options.Workflow, "workflow", "", "list only the runs of the workflow `NAME`")
	flags.Var((*statusFlag)(&options.Status), "status", "list only the runs that are "+strings.Join(statusNames(), ", "))
	flags.Func("since", "list only the runs started at or after `TIME`: 2h (ago), 2025-09-30, or '2025-09-30 14:00'", timeSetter(&options.Since))
	flags.Func("before", "list only the runs started before `TIME`", timeSetter(&options.Before))
	flags.StringVar(&options.Parent, "parent", "", "list only the children of the run `ID`")
	flags.StringVar(&options.Source, "source", "", "list only the forks and retries of the run `ID`")
	flags.Func("metadata", "list only the runs whose metadata has `KEY=VALUE`; may be repeated", func(pair string) error {
		key, value, found := strings.Cut(pair, "=")
		if _, repeated := options.Metadata[key]; !found || repeated {
			return errors.New("write KEY=VALUE, once for each key")
		}
		options.Metadata[key] = value
		return nil
	})
	flags.Uint16Var(&l.limit, "limit", 20, "list at most `N` runs; 0 lists all")
	_ = command.RegisterFlagCompletionFunc("workflow", completeFromMesh(&l.place, workflowNames))
	_ = command.RegisterFlagCompletionFunc("parent", completeFromMesh(&l.place, runIDs))
	_ = command.RegisterFlagCompletionFunc("source", completeFromMesh(&l.place, runIDs))
	_ = command.RegisterFlagCompletionFunc("status", completeFrom(statusNames()...))
	return command
}

// timeSetter reads how long ago, or a time, which is local unless it names its zone.
func timeSetter(at *time.Time) func(string) error {
	return func(text string) error {
		var ago units.Duration
		if ago.UnmarshalText([]byte(text)) == nil {
			*at = time.Now().Add(-time.Duration(ago))
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
			if parsed, err := time.ParseInLocation(layout, text, time.Local); err == nil {
				*at = parsed
				return nil
			}
		}
		return errors.New("write how long ago, like 2h or 7d, or a time like 2025-09-30, '2025-09-30 14:00' or 2025-09-30T14:00:00Z")
	}
}
