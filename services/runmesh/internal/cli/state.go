package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func runsEventsCommand(c console) *cobra.Command {
	var (
		runID string
		after int64
	)
	l := listing[*eventv1.Event]{
		empty: "the run has no later event",
		fetch: func(ctx context.Context, s server) iter.Seq2[*eventv1.Event, error] {
			return s.Events(ctx, runID, client.EventsOptions{AfterSeq: after, KeepReferences: true})
		},
		reply:  func(all []*eventv1.Event) proto.Message { return &eventv1.ListEventsResponse{Events: all} },
		header: []string{"SEQ", "TIME", "TYPE", "STEP", "ORIGIN"},
		rows: func(e *eventv1.Event) [][]string {
			origin := "own"
			if e.GetInherited() {
				origin = terminal.Faint.Render("inherited")
			}
			return [][]string{{seqCell(e.GetSeq()), localTime(e.GetTime()), cell(e.GetType()), cell(cmp.Or(e.GetAgent(), e.GetStep())), origin}}
		},
	}
	command := l.ofRun(c, "events", "List a run's events so far, with their numbers", &runID)
	command.Flags().Func("after", "list only the events after the one numbered `N`", seqSetter(&after))
	command.Flags().Uint16Var(&l.limit, "limit", 1000, "list at most `N` events; 0 lists all")
	return command
}

func runsStateCommand(c console) *cobra.Command {
	var (
		p      place
		seq    int64
		asJSON bool
	)
	command := onRun(&p, "state", "Show a run and its steps as they were after one of its events", func(ctx context.Context, id string) error {
		return c.withMesh(ctx, &p, answers, func(ctx context.Context, s server) error {
			state, err := s.State(ctx, id, seq)
			if err != nil {
				return err
			}
			if asJSON {
				return c.writeJSON(state)
			}
			c.showState(state)
			return nil
		})
	})
	command.Long = `Show a run and its steps as they were after one of its events. FIRST and LAST are the numbers of
a step's own events. With --json it has the whole outputs, and the agents' messages.`
	addSeqFlag(command, &seq)
	addJSONFlag(command, &asJSON)
	return command
}

func (c console) showState(state *historyv1.GetRunStateResponse) {
	run := state.GetRun()
	r := describeRun(run, terminal.Duration(run.GetUpdateTime().AsTime().Sub(run.GetCreateTime().AsTime())))
	r.add("event", fmt.Sprintf("%d, at %s", run.GetLastSeq(), localTime(run.GetUpdateTime())))
	r.add("commits", strconv.FormatInt(state.GetCommits(), 10))
	c.out.Table(r)
	c.out.Linef("")
	l := listing[*historyv1.StepState]{
		empty: "no step had started", rows: stepRows,
		header: []string{"STEP", "KIND", "STATUS", "ATTEMPT", "FIRST", "LAST", "TOKENS", "COST", "RESULT"},
	}
	l.show(c, state.GetSteps())
}

func stepRows(step *historyv1.StepState) [][]string {
	usage := step.GetUsage()
	return [][]string{{
		cell(step.GetPath()), cell(step.GetKind()), stepStatusName(step), strconv.Itoa(int(step.GetAttempt())),
		seqCell(step.GetStartSeq()), seqCell(step.GetEndSeq()), tokensCell(usage.GetInputTokens() + usage.GetOutputTokens()), costCell(usage),
		shortCell(fmt.Sprintf("%.200s", cmp.Or(step.GetOutput().GetText(), step.GetError().GetMessage()))),
	}}
}

func stepStatusName(step *historyv1.StepState) string {
	return strings.ToLower(strings.TrimPrefix(step.GetStatus().String(), "STEP_STATUS_"))
}

func stepPaths(ctx context.Context, s server, runID string) (words []cobra.Completion, err error) {
	state, err := s.State(ctx, runID, 0)
	for _, step := range state.GetSteps() {
		words = append(words, cobra.CompletionWithDesc(step.GetPath(), terminal.Facts(cell(step.GetKind()), stepStatusName(step))))
	}
	return words, err
}

func seqCell(seq int64) string {
	if seq == 0 {
		return cell("")
	}
	return strconv.FormatInt(seq, 10)
}

func addSeqFlag(command *cobra.Command, seq *int64) {
	command.Flags().Func("seq", "look at the run after the event numbered `N`, and not after its latest", seqSetter(seq))
}

func seqSetter(seq *int64) func(string) error {
	return func(text string) error {
		number, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return errors.New("write an event's number, as `runmesh runs events` lists it")
		}
		*seq = int64(number)
		return nil
	}
}
