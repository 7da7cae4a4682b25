package cli

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// listing is a `list` command, or one like it: a table for people, or with --json the API's reply.
type listing[T any] struct {
	place
	// limit is 0 for all.
	limit uint16

	// empty is what to say in place of a table with no rows.
	empty  string
	fetch  func(context.Context, server) iter.Seq2[T, error]
	reply  func([]T) proto.Message
	header []string
	rows   func(T) [][]string
}

func (l *listing[T]) command(c console, short string) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:               "list",
		Short:             short,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			return c.withMesh(command.Context(), &l.place, answers, func(ctx context.Context, s server) error {
				items, more, err := collect(l.fetch(ctx, s), int(l.limit))
				if err != nil {
					return err
				}
				if more {
					defer c.note(fmt.Sprintf("these are the first %d; --limit 0 lists all", l.limit))
				}
				if asJSON {
					return c.writeJSON(l.reply(items))
				}
				l.show(c, items)
				return nil
			})
		},
	}
	addJSONFlag(command, &asJSON)
	l.addFlags(command)
	return command
}

// ofRun is command for a list of what one run has. It sets runID before it fetches.
func (l *listing[T]) ofRun(c console, verb, short string, runID *string) *cobra.Command {
	command := l.command(c, short)
	command.Use, command.Args = verb+" ID", exactlyOne("a run's id")
	command.ValidArgsFunction = firstArgument(completeFromMesh(&l.place, runIDs))
	command.PreRun = func(_ *cobra.Command, args []string) { *runID = args[0] }
	return command
}

// yielded makes a reply that has no pages fit for a listing.
func yielded[T any](items []T, err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err != nil {
			yield(*new(T), err)
			return
		}
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func (l *listing[T]) show(c console, items []T) {
	rows := [][]string{terminal.Header(l.header...)}
	for _, item := range items {
		rows = append(rows, l.rows(item)...)
	}
	if len(rows) == 1 {
		c.note(l.empty)
		return
	}
	c.out.Table(rows)
}
