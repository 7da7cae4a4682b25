// Package launch stores the first commit of a run, whether a client, a trigger or a parent asks.
package launch

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/quota"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/scheduler/internal/catalog"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/portable"
)

// Launcher starts runs.
type Launcher struct {
	Journal *journal.Journal
	Catalog *catalog.Catalog
	Limits  config.Limits
	// Quotas bounds each tenant's runs at the top, which Unfinished counts.
	Quotas     *quota.Keeper
	Unfinished func(ctx context.Context, tenant string) (int, error)
	// Active has the runs that this scheduler is working on.
	Active *quota.Pool
	// Identify and Redactor are a machine.State's.
	Identify func(*corev1.Lineage) string
	Redactor *redact.Redactor
	// Custody is the sandbox-broker's, and Token what its calls carry.
	Custody brokerv1.CustodyServiceClient
	Token   string
}

// Request is a run to be started.
type Request struct {
	Tenant, ID string
	// Ref names its definition. In a fork, an empty one stands for the source's.
	Ref string
	// Started is its first event, which the launcher completes.
	Started *eventv1.RunStarted
	// Checkpoint is the text of an agent's, if one is to go on from it.
	Checkpoint string
	// Unpinned lets a child whose pins lack Ref have what that now stands for.
	Unpinned bool
	// Cancelled is for a child that is no longer wanted. It ends in its first commit.
	Cancelled bool
}

// Start checks a run's input, completes its first event, and stores that and no more: the run's
// owner, which the commit wakes, does the rest. A run with that id gives journal.ErrConflict.
func (l *Launcher) Start(ctx context.Context, request Request) (*runv1.Run, error) {
	entry, err := l.resolve(ctx, request)
	if err != nil {
		return nil, err
	}
	state, err := l.prepare(ctx, request, entry)
	if err != nil {
		return nil, err
	}
	if retried, err := l.retriedBy(ctx, request); err != nil {
		return nil, err
	} else if retried != nil {
		return l.fork(ctx, request, state, retried, &machine.Fork{Retry: true})
	}
	request.Started.Source = nil
	return l.store(ctx, request, state, state.Start(request.Tenant, request.ID, request.Started, time.Now()))
}

// prepare completes a run's first event for a definition, and returns a state that has no events yet.
func (l *Launcher) prepare(ctx context.Context, request Request, entry *workflowv1.Workflow) (*machine.State, error) {
	started := request.Started
	input, err := Value("the input", started.GetInput(), "{}", l.Limits)
	if err != nil {
		return nil, err
	}
	started.Input, started.Version, started.Digest = input, entry.GetVersion(), entry.GetDigest()
	definition, err := l.Catalog.ForRun(ctx, request.Tenant, entry.GetName(), started)
	if err != nil {
		return nil, err
	}
	if len(definition.Steps) == 0 {
		return nil, status.Errorf(codes.FailedPrecondition, "the workflow %s has no steps; it only lends agents and tools through `uses`", request.Ref)
	}
	if err := definition.InputSchema.Check(input.GetText()); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the input does not fit the input_schema of %s: %v", entry.GetName(), err)
	}
	if request.Checkpoint != "" {
		if started.Resumption, err = portable.Resume(request.Checkpoint, definition, started, l.Limits); err != nil {
			return nil, status.Error(codes.InvalidArgument, err.Error())
		}
	}
	started.Redaction = definition.RunRedaction(started.GetRedaction())
	state := machine.New(definition, l.Limits)
	state.Identify, state.Redactor = l.Identify, l.Redactor
	return state, nil
}

// store makes a run's first commit.
func (l *Launcher) store(ctx context.Context, request Request, state *machine.State, events []*eventv1.Event) (*runv1.Run, error) {
	if request.Cancelled {
		events = append(events, state.Cancel(&eventv1.Cancellation{Reason: "its parent no longer needed it", Force: true}, time.Now())...)
	}
	var commit *journal.Commit
	store := func() (err error) {
		commit, err = l.Journal.Append(ctx, nil, state.Summary(), events)
		return err
	}
	if err := l.withinQuota(ctx, request.Tenant, request.ID, request.Started, store); err != nil {
		return nil, err
	}
	return commit.GetRun(), nil
}

// withinQuota never refuses a child, since its parent holds a place and could not end without it. Nor
// does overload refuse a schedule, which has nobody to try again.
func (l *Launcher) withinQuota(ctx context.Context, tenant, id string, started *eventv1.RunStarted, store func() error) error {
	if started.GetParent().GetRunId() != "" {
		return store()
	}
	err := l.Active.Check(tenant)
	if err == nil || started.GetPrincipal() == auth.Cron {
		err = l.Quotas.Add(ctx, tenant, quota.Runs, l.Unfinished, store)
	}
	if status.Code(err) == codes.ResourceExhausted {
		// A start that is repeated may find its own run in the last place.
		if _, missing := l.Journal.Tail(ctx, tenant, id); missing == nil {
			return journal.ErrConflict
		}
	}
	return err
}

// resolve finds a child's definition by the pins that it inherits, and pins those of any other run.
func (l *Launcher) resolve(ctx context.Context, request Request) (*workflowv1.Workflow, error) {
	tenant, ref, started := request.Tenant, request.Ref, request.Started
	if started.GetParent().GetRunId() == "" || request.Unpinned && started.GetPins()[ref] == "" {
		entry, err := l.Catalog.Resolve(ctx, tenant, ref)
		if err != nil {
			return nil, err
		}
		pins, err := l.Catalog.Pin(ctx, tenant, entry)
		if err == nil && request.Unpinned {
			// The agents that it is lent need the parent's.
			maps.Copy(pins, started.GetPins())
		}
		started.Pins = pins
		return entry, err
	}
	name, _, _ := strings.Cut(ref, "@")
	digest := started.GetPins()[ref]
	if digest == "" {
		return nil, status.Errorf(codes.NotFound, "there was no workflow %q when the run started; register it first", ref)
	}
	return l.Catalog.Resolve(ctx, tenant, name+"@"+digest)
}

// Value checks JSON that is sent to a run, and returns it compact, or fallback when it is empty.
func Value(what string, value *corev1.Json, fallback string, limits config.Limits) (*corev1.Json, error) {
	if units.Size(len(value.GetText())) > limits.RunInput {
		return nil, status.Error(codes.InvalidArgument, config.TooLarge(what, "run_input", limits.RunInput).Error())
	}
	text, err := jsontext.Compact(cmp.Or(value.GetText(), fallback))
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "%s cannot be read as JSON: %v", what, err)
	}
	return &corev1.Json{Text: text}, nil
}
