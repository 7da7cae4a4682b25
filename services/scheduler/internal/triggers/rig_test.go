package triggers

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/trigger/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/catalog"
	"github.com/runmesh/runmesh/services/scheduler/internal/launch"
)

const tenant = "acme"

// rig has no runner, so a run that has started goes on until the test ends it.
type rig struct {
	*meshtest.Mesh
	*Triggers

	t   *testing.T
	ctx context.Context
	// year is how many years the clock is ahead, and so how often "@yearly" has come.
	year atomic.Int64
	full error
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Mesh: meshtest.New(t), t: t, ctx: auth.With(t.Context(), auth.Principal{Tenant: tenant})}
	launcher := &launch.Launcher{Limits: r.Mesh.Config.Limits}
	var err error
	launcher.Journal, err = journal.Open(r.ctx, r.JetStream)
	require.NoError(t, err)
	launcher.Catalog, err = catalog.Open(r.ctx, r.JetStream, launcher.Limits)
	require.NoError(t, err)
	r.Triggers, err = Open(r.ctx, r.JetStream, Config{
		Launcher: launcher, Room: func() error { return r.full }, Log: r.Log,
		Now: func() time.Time { return time.Now().AddDate(int(r.year.Load()), 0, 0) },
	})
	require.NoError(t, err)
	return r
}

func (r *rig) register(name string, triggers ...string) {
	r.t.Helper()
	source := fmt.Sprintf("name: %s\nsteps: [{id: a, set: 1}]\ntriggers: [%s]", name, strings.Join(triggers, ", "))
	_, err := r.Launcher.Catalog.Register(r.ctx, tenant, source)
	require.NoError(r.t, err)
}

// pass moves the clock on by some years, and settles the workflow w.
func (r *rig) pass(years int64) time.Time {
	r.t.Helper()
	r.year.Add(years)
	next, err := r.settle(r.ctx, name{tenant, "w"})
	require.NoError(r.t, err)
	return next
}

func (r *rig) runs() int {
	r.t.Helper()
	stream, err := r.JetStream.Stream(r.ctx, topology.JournalStream)
	require.NoError(r.t, err)
	info, err := stream.Info(r.ctx, jetstream.WithSubjectFilter(">"))
	require.NoError(r.t, err)
	return len(info.State.Subjects)
}

// listed returns the first trigger of the workflow w.
func (r *rig) listed() *triggerv1.Cron {
	r.t.Helper()
	reply, err := r.ListTriggers(r.ctx, &triggerv1.ListTriggersRequest{Workflow: "w"})
	require.NoError(r.t, err)
	return reply.GetTriggers()[0].GetCron()
}

func (r *rig) started(run string) *eventv1.RunStarted {
	r.t.Helper()
	tail, err := r.Launcher.Journal.Tail(r.ctx, tenant, run)
	require.NoError(r.t, err)
	events, err := r.Launcher.Journal.Events(r.ctx, tail)
	require.NoError(r.t, err)
	return events[0].GetRunStarted()
}

func (r *rig) end(run string) {
	r.t.Helper()
	tail, err := r.Launcher.Journal.Tail(r.ctx, tenant, run)
	require.NoError(r.t, err)
	summary := proto.CloneOf(tail.GetRun())
	summary.EndTime, summary.LastSeq = timestamppb.Now(), tail.LastSeq()+1
	_, err = r.Launcher.Journal.Append(r.ctx, tail, summary, []*eventv1.Event{{Tenant: tenant, RunId: run, Seq: new(summary.GetLastSeq())}})
	require.NoError(r.t, err)
}
