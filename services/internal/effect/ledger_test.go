package effect_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/effect"
)

func attach(attempt int32) *effectv1.Ticket {
	return &effectv1.Ticket{Tenant: "acme", RunId: "run_1", Call: &eventv1.Call{Id: "a/command", Attempt: attempt}}
}

func start(attempt int32) *effectv1.Ticket {
	ticket := attach(attempt)
	ticket.IssueTime = timestamppb.Now()
	return ticket
}

// counter is a ledger whose work returns how often it has run.
type counter struct {
	*effect.Ledger[int32]
	t    *testing.T
	runs atomic.Int32
}

// withLedger runs a test on a clock that jumps ahead whenever all is waiting.
func withLedger(t *testing.T, test func(*testing.T, *counter)) {
	synctest.Test(t, func(t *testing.T) {
		c := &counter{Ledger: effect.NewLedger[int32](), t: t}
		defer c.Close()
		test(t, c)
	})
}

func (c *counter) do(ticket *effectv1.Ticket) (int32, error) {
	return c.Do(c.t.Context(), ticket, func(context.Context) (int32, error) { return c.runs.Add(1), nil })
}

func (c *counter) expect(ticket *effectv1.Ticket, want int32, wantErr error) {
	c.t.Helper()
	got, err := c.do(ticket)
	assert.Equal(c.t, wantErr, err)
	assert.Equal(c.t, want, got)
}

func TestAnAttemptRunsOnceAndItsResultIsKeptUntilReleased(t *testing.T) {
	withLedger(t, func(t *testing.T, c *counter) {
		c.expect(start(1), 1, nil)
		<-time.After(time.Hour)
		c.expect(start(1), 1, nil)
		c.expect(attach(1), 1, nil)

		late := start(1)
		_, err := c.Release(t.Context(), &effectv1.ReleaseRequest{Ticket: attach(1)})
		require.NoError(t, err)
		c.expect(late, 0, effect.ErrGone)
		<-time.After(time.Hour)
		c.expect(late, 0, effect.ErrStale)
	})
}

func TestAnAttachThatFindsNothingFencesTheAttempt(t *testing.T) {
	withLedger(t, func(_ *testing.T, c *counter) {
		c.expect(attach(1), 0, effect.ErrGone)
		c.expect(start(1), 0, effect.ErrGone)
		c.expect(start(2), 1, nil)
		c.expect(start(1), 0, effect.ErrGone)
	})
}

func TestAnAttachWaitsForAStartThatIsOnItsWay(t *testing.T) {
	withLedger(t, func(_ *testing.T, c *counter) {
		go c.expect(attach(1), 1, nil)
		synctest.Wait()
		c.expect(start(1), 1, nil)
		<-time.After(time.Second)
		c.expect(attach(1), 1, nil)
	})
}

func TestATicketFromBeforeARestartStartsNothing(t *testing.T) {
	withLedger(t, func(_ *testing.T, c *counter) {
		early := start(1)
		early.IssueTime = timestamppb.New(time.Now().Add(-time.Millisecond))
		c.expect(early, 0, effect.ErrStale)
		c.expect(start(1), 1, nil)
	})
}

func TestWorkOutlivesItsRequestAndEndsBeforeTheNextAttemptStarts(t *testing.T) {
	withLedger(t, func(t *testing.T, c *counter) {
		request, hangUp := context.WithCancel(t.Context())
		hangUp()
		_, err := c.Do(request, start(1), func(ctx context.Context) (int32, error) {
			<-ctx.Done()
			<-time.After(time.Second)
			return c.runs.Add(10), nil
		})
		require.ErrorIs(t, err, context.Canceled)
		<-time.After(time.Hour)
		assert.Zero(t, c.runs.Load())

		c.expect(start(2), 11, nil)
	})
}

func TestWorkWithAnUnknownOutcomeIsGone(t *testing.T) {
	withLedger(t, func(t *testing.T, c *counter) {
		_, err := c.Do(t.Context(), start(1), func(context.Context) (int32, error) { return 0, errors.New("the sandbox died") })
		assert.Equal(t, effect.ErrGone, err)
		c.expect(start(1), 0, effect.ErrGone)
	})
}
