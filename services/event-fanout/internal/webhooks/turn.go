package webhooks

import (
	"context"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	storedv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/webhook/v1"
	webhookv1 "github.com/runmesh/runmesh/gen/go/runmesh/webhook/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/journal"
)

const (
	// turnLength is how long a run goes on sending before others may have its place.
	turnLength = 250 * time.Millisecond
	// staleRest is the pause after a NATS server that is behind has answered.
	staleRest = 200 * time.Millisecond
)

// turn is one run's go at sending. It begins as a copy of the run's lane, and ends as what the lane becomes.
type turn struct {
	run string
	// lane is only compared, and never read.
	lane *storedv1.Lane
	// cursor is the webhook's. A run that began after it is not the lane's, though it has the same id.
	cursor     uint64
	next, last int64
	attempts   int32
	// rest is how long the run waits for its next turn.
	rest time.Duration
	// refusal is that of the latest attempt which failed.
	refusal *brokerv1.DeliverResponse
	// err is a failure of the mesh's own, which counts as no attempt.
	err error
}

// take sends a run's events in order, until one must wait or the turn is over.
func (c *courier) take(ctx context.Context, t *turn) {
	switch err := c.sendSome(ctx, t); status.Code(err) {
	case codes.DataLoss:
		// Waiting would not mend it.
		c.log.ErrorContext(ctx, "a webhook goes on without the events of a damaged run", "run", t.run, "error", err)
		fallthrough
	case codes.NotFound:
		t.next, t.attempts = t.last+1, 0
	default:
		t.err = err
	}
}

func (c *courier) sendSome(ctx context.Context, t *turn) error {
	end := time.Now().Add(turnLength)
	tail, err := c.sender.journal.Tail(ctx, c.tenant, t.run)
	switch {
	case err != nil:
		return err
	case tail.OriginSequence() > t.cursor || !c.wantsWorkflow(tail.GetRun().GetWorkflow()):
		return status.Errorf(codes.NotFound, "the run %s has been deleted", t.run)
	case tail.LastSeq() < t.next:
		t.rest = staleRest
		return nil
	}
	for e, err := range c.sender.events(ctx, tail, t.next) {
		if err != nil {
			return err
		}
		if c.wants(e) {
			if done, err := c.attempt(ctx, t, tail, e); !done {
				return err
			}
		}
		if t.next, t.attempts = e.GetSeq()+1, 0; t.next > t.last || t.refusal.GetGone() || time.Now().After(end) {
			break
		}
	}
	return nil
}

// attempt reports whether the event is done with: delivered, or on the list of failures.
func (c *courier) attempt(ctx context.Context, t *turn, tail *journal.Commit, e *eventv1.Event) (done bool, err error) {
	reply, err := c.sender.send(ctx, c.target, tail, e)
	if err != nil || reply.GetError() == "" {
		return err == nil, err
	}
	t.refusal = reply
	t.attempts++
	pause := max(backoff(c.config, t.attempts), reply.GetRetryAfter().AsDuration())
	// The limit goes by the event's age, so that those which waited behind it do not each take as long again.
	if left := time.Until(e.GetTime().AsTime().Add(time.Duration(c.config.RetryFor))); pause <= left && !reply.GetGone() {
		t.rest = pause
		return false, nil
	}
	c.log.WarnContext(ctx, "a webhook gave up on an event", "run", t.run, "seq", e.GetSeq(), "attempts", t.attempts, "error", reply.GetError())
	err = c.store.addFailure(ctx, c.key, &webhookv1.WebhookFailure{
		Id: c.messageID(e), RunId: t.run, Seq: e.GetSeq(), Type: e.GetType(), Attempts: t.attempts, Error: reply.GetError(), Time: timestamppb.Now(),
	})
	return err == nil, err
}

// backoff returns the pause after so many failed attempts, less up to a fifth so that runs which failed together part.
func backoff(settings config.Webhooks, attempts int32) time.Duration {
	pause, longest := time.Duration(settings.Backoff), time.Duration(settings.MaxBackoff)
	for ; attempts > 1 && pause < longest; attempts-- {
		pause += min(pause, longest-pause)
	}
	return pause - rand.N(pause/5+1)
}
