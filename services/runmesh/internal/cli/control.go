package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/spf13/cobra"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// onRun returns a command whose one argument is a run's id.
func onRun(p *place, verb, short string, do func(ctx context.Context, id string) error) *cobra.Command {
	command := &cobra.Command{
		Use:               verb + " ID",
		Short:             short,
		Args:              exactlyOne("a run's id"),
		ValidArgsFunction: firstArgument(completeFromMesh(p, runIDs)),
		RunE:              func(command *cobra.Command, args []string) error { return do(command.Context(), args[0]) },
	}
	p.addFlags(command)
	return command
}

func (c console) done(text string) {
	c.out.Linef("%s %s", markGood, terminal.Line(text))
}

// change acts on a run, and speaks up if it could move now and no mesh is there to move it.
func (c console) change(ctx context.Context, p *place, id string, act func(context.Context, server) (done string, err error)) error {
	return c.withMesh(ctx, p, answers, func(ctx context.Context, s server) error {
		// Asked first, because the change may end the command whose mesh this is.
		run, err := s.Get(ctx, id)
		if err != nil {
			return err
		}
		top := cmp.Or(run.GetRootRunId(), id)
		idle := !event.Final(run.GetStatus()) && !s.advances(top)
		done, err := act(ctx, s)
		if err != nil {
			return err
		}
		if c.done(done); idle {
			c.log.Linef("It is recorded, but no server is advancing the run. To go on:\n  %s", terminal.Line(p.watchLine(top)))
		}
		return nil
	})
}

func runsCancelCommand(c console) *cobra.Command {
	var (
		p       place
		options client.CancelOptions
	)
	command := onRun(&p, "cancel", "Cancel a run, with its child runs and its calls in flight", func(ctx context.Context, id string) error {
		return c.cancel(ctx, &p, id, options)
	})
	command.Flags().StringVar(&options.Reason, "reason", "", "record `TEXT` as the reason")
	command.Flags().BoolVar(&options.Force, "force", false, "cancel the run's finally too")
	return command
}

// cancel takes a run up only once the cancellation is stored, so that no other step can start.
func (c console) cancel(ctx context.Context, p *place, id string, options client.CancelOptions) error {
	errIdle := errors.New("the run is this command's to end")
	err := c.change(ctx, p, id, func(ctx context.Context, s server) (string, error) {
		run, err := s.Cancel(ctx, id, options)
		if err == nil && s.own() && run.GetParentRunId() == "" {
			err = errIdle
		}
		return afterCancel(run), err
	})
	if !errors.Is(err, errIdle) {
		return err
	}
	return c.withMesh(ctx, p, need{advance: true, resume: id}, func(ctx context.Context, s server) error {
		c.remember(s, p, *cmp.Or(p.resumed, &unfinished{Run: id}))
		run, err := c.await(ctx, s, id)
		if err != nil {
			return err
		}
		c.done(afterCancel(run))
		return c.tidyUp(ctx, s, id)
	})
}

func afterCancel(run *runv1.Run) string {
	switch status := run.GetStatus(); {
	case status == runv1.RunStatus_RUN_STATUS_CANCELLED:
		return "cancelled " + run.GetId()
	case event.Final(status):
		return run.GetId() + " had already " + statusName(status)
	default:
		return run.GetId() + " ends once its finally has"
	}
}

func runsPauseCommand(c console) *cobra.Command {
	var p place
	return onRun(&p, "pause", "Keep a run from starting anything; its calls in flight finish", func(ctx context.Context, id string) error {
		return c.withMesh(ctx, &p, answers, func(ctx context.Context, s server) error {
			_, err := s.Pause(ctx, id)
			if err == nil {
				c.done("paused " + id)
			}
			return err
		})
	})
}

func runsResumeCommand(c console) *cobra.Command {
	var p place
	return onRun(&p, "resume", "Let a paused run go on", func(ctx context.Context, id string) error {
		return c.change(ctx, &p, id, func(ctx context.Context, s server) (string, error) {
			_, err := s.Resume(ctx, id)
			return "resumed " + id, err
		})
	})
}

func runsDeleteCommand(c console) *cobra.Command {
	var p place
	return onRun(&p, "delete", "Delete a run that has ended, with its child runs and its files", func(ctx context.Context, id string) error {
		return c.withMesh(ctx, &p, answers, func(ctx context.Context, s server) error {
			if err := s.Delete(ctx, id); err != nil {
				return err
			}
			s.forget(id)
			c.done("deleted " + id)
			return nil
		})
	})
}

func runsSignalCommand(c console) *cobra.Command {
	var (
		p       place
		payload string
		options client.SignalOptions
	)
	command := &cobra.Command{
		Use:               "signal ID EVENT",
		Short:             "Send an event to a run, which keeps it until a wait step takes it",
		Example:           `  runmesh runs signal run_hkvyqeek3fuqedbugxec2pzk paid --payload '{"amount": 120}'`,
		Args:              between(2, 2, "a run's id and an event"),
		ValidArgsFunction: firstArgument(completeFromMesh(&p, runIDs)),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if options.Payload, err = readJSON("--payload", payload, p.limits()); err != nil {
				return err
			}
			// One key for every mesh that is tried.
			options.IdempotencyKey = cmp.Or(options.IdempotencyKey, rand.Text())
			return c.change(command.Context(), &p, args[0], func(ctx context.Context, s server) (string, error) {
				_, err := s.Signal(ctx, args[0], args[1], options)
				return "sent " + args[1] + " to " + args[0], err
			})
		},
	}
	command.Flags().StringVar(&payload, "payload", "null", "the wait step's output, as `JSON` or as @FILE")
	command.Flags().StringVar(&options.IdempotencyKey, "idempotency-key", "", "send one event for this `KEY`, however often the command is repeated")
	p.addFlags(command)
	return command
}
