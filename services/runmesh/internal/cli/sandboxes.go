package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func sandboxesCommand(c console) *cobra.Command {
	return noun("sandboxes", "Make and use sandboxes with no run",
		sandboxesCreateCommand(c), sandboxesListCommand(c), sandboxesExtendCommand(c), sandboxesKillCommand(c), sandboxesProvidersCommand(c),
		sandboxesExecCommand(c), sandboxesPsCommand(c), sandboxesAttachCommand(c), sandboxesStopCommand(c),
		sandboxesLsCommand(c), sandboxesGetCommand(c), sandboxesPutCommand(c), sandboxesRmCommand(c), sandboxesScreenshotCommand(c))
}

// onSandbox completes a command whose first argument is a sandbox's id. do gets the others.
func (c console) onSandbox(command *cobra.Command, do func(ctx context.Context, s server, sandbox client.DirectSandbox, args []string) error) *cobra.Command {
	var p place
	command.ValidArgsFunction = firstArgument(completeFromMesh(&p, sandboxIDs))
	command.RunE = func(command *cobra.Command, args []string) error {
		return c.withMesh(command.Context(), &p, acts, func(ctx context.Context, s server) error { return do(ctx, s, s.Sandbox(args[0]), args[1:]) })
	}
	p.addFlags(command)
	return command
}

func sandboxIDs(ctx context.Context, s server) (words []cobra.Completion, err error) {
	sandboxes, _, err := collect(s.Sandboxes(ctx, client.SandboxFilter{}), 0)
	for _, sandbox := range sandboxes {
		words = append(words, cobra.CompletionWithDesc(cell(sandbox.GetId()), labelsOf(sandbox)))
	}
	return words, err
}

func labelsOf(sandbox *sandboxv1.Sandbox) string {
	return shortCell(assignments(sandbox.GetLabels()).String())
}

func addSandboxFilter(command *cobra.Command, filter *client.SandboxFilter) {
	filter.Labels = map[string]string{}
	command.Flags().StringVar(&filter.Provider, "provider", "", "only those of the provider `NAME`")
	command.Flags().Var(assignments(filter.Labels), "label", "only those with this label; may be repeated")
}

func sandboxesListCommand(c console) *cobra.Command {
	var filter client.SandboxFilter
	l := listing[*sandboxv1.Sandbox]{
		empty: "no sandboxes",
		fetch: func(ctx context.Context, s server) iter.Seq2[*sandboxv1.Sandbox, error] {
			return s.Sandboxes(ctx, filter)
		},
		reply:  func(all []*sandboxv1.Sandbox) proto.Message { return &sandboxv1.ListSandboxesResponse{Sandboxes: all} },
		header: []string{"ID", "PROVIDER", "CREATED", "EXPIRES", "LABELS"},
		rows: func(s *sandboxv1.Sandbox) [][]string {
			return [][]string{{cell(s.GetId()), cell(s.GetProvider()), localTime(s.GetCreateTime()), localTime(s.GetExpireTime()), labelsOf(s)}}
		},
	}
	command := l.command(c, "List the sandboxes for direct use")
	addSandboxFilter(command, &filter)
	return command
}

func sandboxesProvidersCommand(c console) *cobra.Command {
	l := listing[*sandboxv1.SandboxProvider]{
		fetch: func(ctx context.Context, s server) iter.Seq2[*sandboxv1.SandboxProvider, error] {
			return yielded(s.SandboxProviders(ctx))
		},
		reply: func(all []*sandboxv1.SandboxProvider) proto.Message {
			return &sandboxv1.ListSandboxProvidersResponse{Providers: all}
		},
		header: []string{"PROVIDER", "SANDBOXES", "RUNNING", "QUOTA", "NOTE"},
		rows: func(p *sandboxv1.SandboxProvider) [][]string {
			count, quota := strconv.Itoa(int(p.GetCount())), "none"
			running := "-"
			if p.Running != nil {
				running = strconv.Itoa(int(p.GetRunning()))
			}
			var notes []string
			if p.GetQuota() > 0 {
				quota = strconv.Itoa(int(p.GetQuota()))
			}
			if p.GetIsDefault() {
				notes = append(notes, "default")
			}
			if !p.GetIsolated() {
				notes = append(notes, "NO ISOLATION")
			}
			if p.GetError() != "" {
				count, notes = "?", append(notes, p.GetError())
			}
			return [][]string{{cell(p.GetName()), count, running, quota, cell(terminal.Facts(notes...))}}
		},
	}
	command := l.command(c, "Count each provider's sandboxes, those of runs too")
	command.Use = "providers"
	return command
}

func sandboxesExtendCommand(c console) *cobra.Command {
	command := &cobra.Command{Use: "extend ID LIFETIME", Short: "Give a sandbox a new lifetime, from now", Args: between(2, 2, "the sandbox, and a lifetime like 2h")}
	return c.onSandbox(command, func(ctx context.Context, _ server, sandbox client.DirectSandbox, args []string) error {
		var lifetime units.Duration
		if err := lifetime.UnmarshalText([]byte(args[0])); err != nil {
			return usagef("%w", err)
		}
		extended, err := sandbox.Extend(ctx, time.Duration(lifetime))
		if err == nil {
			c.done("it lasts until " + localTime(extended.GetExpireTime()))
		}
		return err
	})
}

func sandboxesKillCommand(c console) *cobra.Command {
	var (
		p      place
		filter client.SandboxFilter
	)
	command := &cobra.Command{
		Use:   "kill ID... | --all",
		Short: "End sandboxes and delete their files",
		Args: func(_ *cobra.Command, ids []string) error {
			if filter.All == (len(ids) > 0) || !filter.All && (filter.Provider != "" || len(filter.Labels) > 0) {
				return usagef("name the sandboxes, or give --all, which --provider and --label narrow")
			}
			return nil
		},
		ValidArgsFunction: completeFromMesh(&p, sandboxIDs),
		RunE: func(command *cobra.Command, ids []string) error {
			return c.withMesh(command.Context(), &p, acts, func(ctx context.Context, s server) error {
				if filter.All {
					return c.killAll(ctx, s, filter)
				}
				var failed faults
				for _, id := range ids {
					if err := s.Sandbox(id).Kill(ctx); err != nil {
						failed = append(failed, err)
					} else {
						c.done("killed " + id)
					}
				}
				return failed.orNil()
			})
		},
	}
	command.Flags().BoolVar(&filter.All, "all", false, "kill every sandbox for direct use; those of runs are left")
	addSandboxFilter(command, &filter)
	p.addFlags(command)
	return command
}

func (c console) killAll(ctx context.Context, s server, filter client.SandboxFilter) error {
	outcome, err := s.KillSandboxes(ctx, filter)
	if err != nil {
		return err
	}
	c.done(fmt.Sprint("killed ", len(outcome.GetKilled())))
	var failed faults
	for _, id := range slices.Sorted(maps.Keys(outcome.GetFailures())) {
		failed = append(failed, exitf(exitFailed, "%s is not deleted yet, and the server will try again: %s", id, outcome.GetFailures()[id]))
	}
	return failed.orNil()
}

// assignments is a flag that takes KEY=VALUE, in which a comma is just a comma.
type assignments map[string]string

func (assignments) Type() string { return "KEY=VALUE" }

func (a assignments) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if !found || key == "" {
		return errors.New("write it as KEY=VALUE")
	}
	a[key] = value
	return nil
}

func (a assignments) String() string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(a)) {
		all = append(all, key+"="+a[key])
	}
	return strings.Join(all, " ")
}
