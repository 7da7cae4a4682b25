package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
	"github.com/runmesh/runmesh/services/scheduler"
)

// tester replays recordings, and counts how that went.
type tester struct {
	console
	limits config.Limits
	// workflow is the file that every recording is replayed against, or empty for each one's own.
	workflow string
	update   bool

	passed, updated, differing, broken int
}

func testCommand(c console) *cobra.Command {
	var p place
	t := tester{console: c}
	command := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Replay recorded runs against their workflows, with no server",
		Long: `Replay files from "runmesh runs record" against their workflows as those are now, with no server,
model, network or sandbox, and print the first difference of each.

A folder stands for the *` + recordingSuffix + ` files in it and below it, and the default is this folder.
A recording's workflow is the file with that name in its folder or in the one above.
The exit code is 1 if any differs, and 2 if any could not be replayed.`,
		Example:           "  runmesh test\n  runmesh test tests/refund" + recordingSuffix + " --update",
		ValidArgsFunction: completeWorkflowFiles,
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				paths = []string{"."}
			}
			p.workflowFile = cmp.Or(t.workflow, paths[0])
			loaded, err := p.loadConfig()
			if err != nil {
				return err
			}
			t.limits = loaded.Limits
			recordings, err := findRecordings(paths)
			if err != nil {
				return err
			}
			return t.testAll(command.Context(), recordings)
		},
	}
	command.Flags().StringVar(&t.workflow, "workflow", "", "replay against the workflow in `FILE`")
	_ = command.MarkFlagFilename("workflow", workflowExtensions...)
	command.Flags().BoolVar(&t.update, "update", false, "rewrite each recording that differs, with the answers that it has")
	p.addConfigFlag(command)
	return command
}

func (t *tester) testAll(ctx context.Context, recordings []string) error {
	for _, path := range recordings {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := t.test(path); err != nil {
			t.broken++
			t.say(markBad, path, "could not be replayed")
			t.report(err)
		}
	}
	some := func(count int, what string) string {
		if count == 0 {
			return ""
		}
		return fmt.Sprintf("%d %s", count, what)
	}
	t.out.Linef("\n%s", terminal.Facts(some(t.passed, "passed"), some(t.updated, "updated"), some(t.differing, "differed"), some(t.broken, "could not be replayed")))
	switch {
	case t.broken > 0:
		return exitError{exitUsage, errSaid}
	case t.differing > 0:
		return exitError{exitFailed, errSaid}
	default:
		return nil
	}
}

func (t *tester) test(path string) error {
	files := &sources{recording: path, given: t.workflow, limits: t.limits}
	replayed, err := t.replay(files)
	switch {
	case err != nil:
		return err
	case replayed.Difference == "" && files.own.program != nil:
		t.passed++
		t.say(markGood, path, "the program itself was not run")
	case replayed.Difference == "":
		t.passed++
		t.say(markGood, path, "")
	case t.update && replayed.Updated != nil:
		if err := replaceFile(path, replayed.Updated); err != nil {
			return err
		}
		t.updated++
		t.say(markGood, path, "updated")
	default:
		t.differing++
		t.say(markBad, path, "differs")
		t.showPatch(replayed.Difference)
		if t.update {
			t.report(fmt.Errorf("%s cannot be updated: %s", path, replayed.Obstacle))
		}
	}
	return nil
}

func (t *tester) replay(files *sources) (scheduler.Replayed, error) {
	data, err := os.ReadFile(files.recording)
	if err != nil {
		return scheduler.Replayed{}, badFile(err)
	}
	replayed, err := scheduler.Replay(data, files.read, t.limits)
	switch _, invalid := errors.AsType[*yamldoc.Problems](err); {
	case err == nil:
		return replayed, nil
	case files.err != nil:
		return replayed, files.err
	case invalid && files.own.path != "":
		return replayed, files.own.blame(err)
	default:
		return replayed, fmt.Errorf("%s: %w", files.recording, err)
	}
}

func (t *tester) say(mark, path, outcome string) {
	if outcome != "" {
		outcome = "  " + terminal.Faint.Render(outcome)
	}
	t.out.Linef("%s %s%s", mark, terminal.Line(path), outcome)
}
