package cli

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func addStateFilesFlags(command *cobra.Command, p *place, options *client.StateFilesOptions) {
	addMomentFlags(command, p, options)
	command.Flags().StringVar(&options.Path, "path", "", "look only at the file or the folder `PATH` (default /workspace)")
	_ = command.RegisterFlagCompletionFunc("path", cobra.NoFileCompletions)
}

func addMomentFlags(command *cobra.Command, p *place, options *client.StateFilesOptions) {
	addSeqFlag(command, &options.Seq)
	command.Flags().StringVar(&options.Step, "step", "", "look at the sandbox of the step at `PATH`, which is under way at that event")
	_ = command.RegisterFlagCompletionFunc("step", completeFlagWithinRun(p, stepPaths))
}

func runsFilesCommand(c console) *cobra.Command {
	var (
		runID   string
		options client.StateFilesOptions
	)
	l := listing[*historyv1.StateFile]{
		empty: "the run had left no files there",
		fetch: func(ctx context.Context, s server) iter.Seq2[*historyv1.StateFile, error] {
			return s.StateFiles(ctx, runID, options)
		},
		reply:  func(all []*historyv1.StateFile) proto.Message { return &historyv1.ListStateFilesResponse{Files: all} },
		header: []string{"MODE", "SIZE", "PATH"},
		rows: func(file *historyv1.StateFile) [][]string {
			size, path := fileKindName(file), file.GetPath()
			if file.GetKind() == historyv1.FileKind_FILE_KIND_FILE {
				size = strconv.FormatInt(file.GetSize(), 10)
			} else if file.GetTarget() != "" {
				path += " -> " + file.GetTarget()
			}
			return [][]string{{fmt.Sprintf("%04o", file.GetMode()), size, cell(path)}}
		},
	}
	command := l.ofRun(c, "files", "List the files in a run's sandbox as they were after one of its events", &runID)
	addStateFilesFlags(command, &l.place, &options)
	command.Flags().Uint16Var(&l.limit, "limit", 1000, "list at most `N` files; 0 lists all")
	return command
}

func runsCatCommand(c console) *cobra.Command {
	var (
		p       place
		options client.StateFilesOptions
	)
	command := &cobra.Command{
		Use:               "cat ID PATH",
		Short:             "Print a file in a run's sandbox as it was after one of its events",
		Example:           "  runmesh runs cat run_ID src/main.py --seq 20\n  runmesh runs cat run_ID /tmp/chart.png > chart.png",
		Args:              between(2, 2, "a run's id and a file's path"),
		ValidArgsFunction: firstArgument(completeFromMesh(&p, runIDs)),
		RunE: func(command *cobra.Command, args []string) error {
			options.Path = strings.ToValidUTF8(args[1], "\ufffd")
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				return s.ReadStateFile(ctx, args[0], options, c.raw)
			})
		},
	}
	addMomentFlags(command, &p, &options)
	p.addFlags(command)
	return command
}

func runsDiffCommand(c console) *cobra.Command {
	var (
		p       place
		since   int64
		options client.StateFilesOptions
		asJSON  bool
	)
	command := onRun(&p, "diff", "Show how the files in a run's sandbox changed between two of its events", func(ctx context.Context, id string) error {
		return c.withMesh(ctx, &p, answers, func(ctx context.Context, s server) error {
			changes, _, err := collect(s.Diff(ctx, id, since, options), 0)
			switch {
			case err != nil:
				return err
			case asJSON:
				return c.writeJSON(&historyv1.DiffStateFilesResponse{Changes: changes})
			case len(changes) == 0:
				c.note("no file changed")
			}
			for _, change := range changes {
				c.showChange(change)
			}
			return nil
		})
	})
	command.Example = "  runmesh runs diff run_ID --since 12 --seq 20 --path /workspace/src"
	command.Flags().Func("since", "compare with the files after the event numbered `N`, and not at the run's start", seqSetter(&since))
	addStateFilesFlags(command, &p, &options)
	addJSONFlag(command, &asJSON)
	return command
}

func (c console) showChange(change *historyv1.FileChange) {
	before, after := change.GetBefore(), change.GetAfter()
	verb, facts := "changed", describeFile(before)+" → "+describeFile(after)
	if before == nil {
		verb, facts = "added", describeFile(after)
	} else if after == nil {
		verb, facts = "deleted", describeFile(before)
	}
	c.out.Linef("%s  %s", terminal.Strong.Render(verb+" "+cell(cmp.Or(after, before).GetPath())), terminal.Faint.Render(cell(facts)))
	c.showPatch(change.GetPatch())
}

func describeFile(file *historyv1.StateFile) string {
	what := fileKindName(file)
	if file.GetKind() == historyv1.FileKind_FILE_KIND_FILE {
		what = units.Size(file.GetSize()).String()
	} else if file.GetTarget() != "" {
		what += " to " + file.GetTarget()
	}
	return terminal.Facts(what, fmt.Sprintf("%04o", file.GetMode()))
}

func fileKindName(file *historyv1.StateFile) string {
	return strings.ToLower(strings.TrimPrefix(file.GetKind().String(), "FILE_KIND_"))
}

// showPatch writes a unified diff. A carriage return or a colour code may be all that has changed, so both are shown.
func (c console) showPatch(patch string) {
	for _, line := range terminal.Lines(strings.NewReplacer("\r", "␍", "\x1b", "␛").Replace(patch)) {
		switch {
		case strings.HasPrefix(line, "+"):
			line = terminal.Good.Render(line)
		case strings.HasPrefix(line, "-"):
			line = terminal.Bad.Render(line)
		case strings.HasPrefix(line, "@@"):
			line = terminal.Accent.Render(line)
		}
		c.out.Linef("%s", line)
	}
}
