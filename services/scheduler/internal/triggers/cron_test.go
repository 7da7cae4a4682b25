package triggers

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/trigger/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
)

const (
	yearly      = `{cron: "@yearly"}`
	overlapping = `{cron: "@yearly", overlap: allow, input: {n: 1.10}}`
)

func TestATriggerFiresFromItsRegistrationOnAndOnceForAllThatItMissed(t *testing.T) {
	r := newRig(t)
	r.register("w", overlapping)
	newYear := time.Date(time.Now().UTC().Year()+1, 1, 1, 0, 0, 0, 0, time.UTC)
	assert.Equal(t, newYear, r.pass(0))
	assert.Zero(t, r.runs())

	assert.Equal(t, newYear.AddDate(1, 0, 0), r.pass(1))
	assert.Equal(t, newYear, r.listed().GetLastTime().AsTime())
	started := r.started(r.listed().GetLastRunId())
	assert.Equal(t, `{"n":1.10}`, started.GetInput().GetText())
	assert.Equal(t, "cron", started.GetPrincipal())

	assert.Equal(t, newYear.AddDate(6, 0, 0), r.pass(5))
	r.pass(0)
	assert.Equal(t, 2, r.runs())

	r.pass(-3)
	r.pass(3)
	assert.Equal(t, 2, r.runs(), "a clock that was set back repeats nothing")
}

func TestSkipWaitsForThePreviousRunAcrossRegistrations(t *testing.T) {
	r := newRig(t)
	r.register("w", yearly)
	r.pass(1)
	first := r.listed().GetLastRunId()
	r.register("w", yearly, `{webhook: {signature: github, secret: S}}`)
	r.pass(1)
	assert.Equal(t, "the previous run, "+first+", had not ended", r.listed().GetSkipReason())

	r.end(first)
	r.pass(0)
	assert.Equal(t, 1, r.runs(), "what was skipped is not made up for")
	r.pass(1)
	assert.Equal(t, 2, r.runs())
	assert.Empty(t, r.listed().GetSkipReason())
}

func TestRegisteringAgainRemovesATrigger(t *testing.T) {
	r := newRig(t)
	r.register("w", overlapping)
	r.pass(1)
	r.register("w")
	assert.Zero(t, r.pass(1))
	assert.Equal(t, 1, r.runs())
	r.register("w", overlapping)
	assert.Empty(t, r.listed().GetLastRunId())
}

func TestManySchedulersStartEachOccurrenceOnce(t *testing.T) {
	r := newRig(t)
	r.register("w", overlapping, `{cron: "@yearly", overlap: allow}`)
	for year := 1; year <= 5; year++ {
		r.year.Add(1)
		var schedulers sync.WaitGroup
		for range 4 {
			schedulers.Go(func() {
				_, err := r.settle(r.ctx, name{tenant, "w"})
				assert.NoError(t, err)
			})
		}
		schedulers.Wait()
		require.Equal(t, 2*year, r.runs())
	}
}

var errCrash = errors.New("crashed")

// crashing fails one write, before or after it is stored.
type crashing struct {
	jetstream.KeyValue
	// chances counts the moments that are still to pass before the crash.
	chances int
}

func (c *crashing) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	if c.chances--; c.chances == -1 {
		return 0, errCrash
	}
	revision, err := c.KeyValue.Update(ctx, key, value, revision)
	if c.chances--; c.chances == -1 {
		return 0, errCrash
	}
	return revision, err
}

func TestAnOccurrenceStartsOneRunWhereverTheSchedulerCrashes(t *testing.T) {
	r := newRig(t)
	r.register("w", yearly)
	r.pass(0)
	bucket := r.cursors
	for moment := range 4 {
		r.year.Add(1)
		r.cursors = &crashing{bucket, moment}
		_, err := r.settle(r.ctx, name{tenant, "w"})
		require.ErrorIs(t, err, errCrash)
		r.pass(0)
		require.Equal(t, moment+1, r.runs())
		require.Empty(t, r.listed().GetSkipReason())
		r.end(r.listed().GetLastRunId())
	}
}

func TestNothingStartsUntilThereIsRoom(t *testing.T) {
	r := newRig(t)
	r.register("w", overlapping)
	r.full = errors.New("the disk is full")
	r.year.Add(2)
	_, err := r.settle(r.ctx, name{tenant, "w"})
	require.ErrorIs(t, err, r.full)
	assert.Zero(t, r.runs())

	r.full = nil
	r.pass(1)
	assert.Equal(t, 1, r.runs())
}

func TestARunThatCannotStartIsExplainedAndNotTriedAgain(t *testing.T) {
	r := newRig(t)
	r.register("w", overlapping)
	r.Launcher.Limits.RunInput = 4
	r.pass(1)
	assert.Contains(t, r.listed().GetSkipReason(), "limits.run_input")
	r.Launcher.Limits.RunInput = 400
	r.pass(0)
	assert.Zero(t, r.runs())
}

func TestAListHasEachOfATenantsTriggersOnce(t *testing.T) {
	r := newRig(t)
	r.register("c", `{cron: "3 * * * *"}`)
	r.register("b")
	r.register("a", `{cron: "1 * * * *"}`, `{cron: "2 * * * *"}`, `{webhook: {signature: github, secret: S}}`)
	var listed []string
	for request := (&triggerv1.ListTriggersRequest{PageSize: 2}); ; {
		reply, err := r.ListTriggers(r.ctx, request)
		require.NoError(t, err)
		for _, trigger := range reply.GetTriggers() {
			listed = append(listed, trigger.GetWorkflow()+" "+trigger.GetCron().GetExpression()+trigger.GetWebhook().GetPath())
		}
		if request.PageToken = reply.GetNextPageToken(); request.GetPageToken() == "" {
			break
		}
	}
	assert.Equal(t, []string{"a 1 * * * *", "a 2 * * * *", "a /v1/webhooks/acme/a", "c 3 * * * *"}, listed)

	_, err := r.ListTriggers(r.ctx, &triggerv1.ListTriggersRequest{PageToken: "a"})
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
	reply, err := r.ListTriggers(auth.With(r.ctx, auth.Principal{Tenant: "other"}), &triggerv1.ListTriggersRequest{})
	require.NoError(t, err)
	assert.Empty(t, reply.GetTriggers())
}
