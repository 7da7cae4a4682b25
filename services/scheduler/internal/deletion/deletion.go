// Package deletion deletes ended runs, on request and for their age.
//
// A deletion takes effect with the tombstone of the run at the top. All that follows is safe to
// repeat, and any scheduler that finds a tombstone whose run is not yet erased finishes the work.
package deletion

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/chore"
	"github.com/runmesh/runmesh/services/scheduler/internal/index"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

const (
	// patience is how long one chore, or one request to another service, may take.
	patience = 20 * time.Second
	// filesAtOnce is how many one request names.
	filesAtOnce = 100
)

// Deleter deletes runs.
type Deleter struct {
	Journal *journal.Journal
	Index   *index.Index
	Chores  *chore.Doer
	NATS    *nats.Conn
	// Custody is the sandbox-broker's, Models the model-gateway's, and Token what their calls carry.
	Custody   brokerv1.CustodyServiceClient
	Models    gatewayv1.ModelServiceClient
	Token     string
	Retention config.Retention
	Log       *slog.Logger
}

// Delete deletes a run at the top with all below it. Once it has returned nil the run is
// NOT_FOUND, and what an outage kept it from removing is left to FinishBuried.
func (d *Deleter) Delete(ctx context.Context, tenant, run string) error {
	tombstone, err := d.bury(ctx, tenant, run)
	if err != nil {
		return err
	}
	if _, err := d.finish(ctx, tombstone); err != nil {
		d.Log.WarnContext(ctx, "a run is deleted, and its data will be removed later", "tenant", tenant, "run", run, "error", err)
	}
	return nil
}

func (d *Deleter) bury(ctx context.Context, tenant, run string) (*journal.Commit, error) {
	tail, err := d.Journal.Tail(ctx, tenant, run)
	if err != nil {
		return nil, err
	}
	if root := tail.GetRun().GetRootRunId(); root != "" {
		return nil, status.Errorf(codes.FailedPrecondition, "the run %s is a child run; delete the run at the top, %s, which takes it along", run, root)
	}
	if !event.Final(tail.GetRun().GetStatus()) {
		return nil, status.Errorf(codes.FailedPrecondition, "the run %s has not ended; cancel it, or wait for its end", run)
	}
	if err := d.settle(ctx, tenant, run); err != nil {
		return nil, err
	}
	tombstone, err := d.Journal.Bury(ctx, tail)
	if errors.Is(err, journal.ErrConflict) {
		return d.bury(ctx, tenant, run)
	}
	return tombstone, err
}

// settle makes sure that nothing is left to do for an ended run, or for any run below it.
func (d *Deleter) settle(ctx context.Context, tenant, run string) error {
	if err := d.doChores(ctx, tenant, run); err != nil {
		return err
	}
	return d.eachChild(ctx, tenant, run, func(child *journal.Commit) error {
		if !event.Final(child.GetRun().GetStatus()) {
			return status.Errorf(codes.FailedPrecondition, "the child run %s has not ended yet; wait for its end, or cancel it by force", child.RunID())
		}
		return d.settle(ctx, tenant, child.RunID())
	})
}

// doChores does an ended run's chores, perhaps again. Its owner's acknowledgement would say that
// they are done, but NATS shows only the oldest wake of a partition that has none.
func (d *Deleter) doChores(ctx context.Context, tenant, run string) error {
	chores := new([]machine.Chore)
	_, err := d.Chores.Runner.Apply(ctx, tenant, run, func(s *machine.State, _ time.Time) ([]*eventv1.Event, error) {
		*chores = s.Pending().Chores
		return nil, nil
	})
	if status.Code(err) == codes.DataLoss {
		// Nobody can tell the chores of a damaged run, and deleting it is all that is left.
		return nil
	} else if err != nil {
		return err
	}
	for _, c := range *chores {
		// A report is for a parent, which has ended.
		if c.Report != nil {
			continue
		}
		doing, cancel := context.WithTimeout(ctx, patience)
		_, err := d.Chores.Do(doing, c)
		cancel()
		if err != nil {
			return status.Errorf(codes.Unavailable, "the run %s cannot be deleted until its sandbox, calls and slot are given up, which failed: %v", run, err)
		}
	}
	return nil
}

// eachChild passes over those that are buried meanwhile.
func (d *Deleter) eachChild(ctx context.Context, tenant, run string, do func(tail *journal.Commit) error) error {
	children, err := d.Index.Children(ctx, tenant, run)
	if err != nil {
		return err
	}
	for _, child := range children {
		tail, err := d.Journal.Tail(ctx, tenant, child)
		if err == nil {
			err = do(tail)
		}
		if err != nil && status.Code(err) != codes.NotFound && !errors.Is(err, journal.ErrConflict) {
			return err
		}
	}
	return nil
}

// finish buries the runs below a buried one, erases them all, and returns how many that makes.
func (d *Deleter) finish(ctx context.Context, top *journal.Commit) (int, error) {
	tombstones := []*journal.Commit{top}
	for i := 0; i < len(tombstones); i++ {
		if err := d.eachChild(ctx, top.GetTenant(), tombstones[i].RunID(), func(child *journal.Commit) error {
			tombstone, err := d.Journal.Bury(ctx, child)
			if err == nil {
				tombstones = append(tombstones, tombstone)
			}
			return err
		}); err != nil {
			return 0, err
		}
	}
	if err := topology.AwaitBackup(ctx, d.NATS); err != nil {
		return 0, err
	}
	for _, tombstone := range tombstones {
		// The files go first, because only the commits say which they are.
		if err := d.deleteFiles(ctx, tombstone); err != nil {
			return 0, err
		}
		if err := d.deleteCheckpoints(ctx, tombstone); err != nil {
			return 0, err
		}
		if err := d.deleteBudgets(ctx, tombstone); err != nil {
			return 0, err
		}
		if err := d.Journal.Erase(ctx, tombstone); err != nil {
			return 0, err
		}
	}
	return len(tombstones), nil
}

func (d *Deleter) deleteCheckpoints(ctx context.Context, tombstone *journal.Commit) error {
	ctx, cancel := context.WithTimeout(rpc.WithToken(ctx, d.Token), patience)
	defer cancel()
	if _, err := d.Custody.DeleteCheckpoints(ctx, &brokerv1.DeleteCheckpointsRequest{Tenant: tombstone.GetTenant(), RunId: tombstone.RunID()}); err != nil {
		return fmt.Errorf("deleting the checkpoints of the run %s: %w", tombstone.RunID(), err)
	}
	return nil
}

func (d *Deleter) deleteBudgets(ctx context.Context, tombstone *journal.Commit) error {
	ctx, cancel := context.WithTimeout(rpc.WithToken(ctx, d.Token), patience)
	defer cancel()
	if _, err := d.Models.DeleteBudgets(ctx, &gatewayv1.DeleteBudgetsRequest{Tenant: tombstone.GetTenant(), RunId: tombstone.RunID()}); err != nil {
		return fmt.Errorf("deleting the budgets of the run %s: %w", tombstone.RunID(), err)
	}
	return nil
}

func (d *Deleter) deleteFiles(ctx context.Context, tombstone *journal.Commit) error {
	files, err := d.Index.UnsharedFiles(ctx, tombstone)
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(files, filesAtOnce) {
		calling, cancel := context.WithTimeout(rpc.WithToken(ctx, d.Token), patience)
		_, err := d.Custody.DeleteFiles(calling, &brokerv1.DeleteFilesRequest{Tenant: tombstone.GetTenant(), Ids: ids})
		cancel()
		if err != nil {
			return fmt.Errorf("deleting the files of the run %s: %w", tombstone.RunID(), err)
		}
	}
	return nil
}
