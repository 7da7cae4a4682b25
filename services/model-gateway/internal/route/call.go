package route

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/scope"
	"github.com/runmesh/runmesh/services/model-gateway/internal/budget"
	"github.com/runmesh/runmesh/services/model-gateway/internal/limit"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	"github.com/runmesh/runmesh/services/model-gateway/internal/record"
)

// Request is one attempt at a model call.
type Request struct {
	Caller *gatewayv1.Caller
	// Model is PROVIDER/MODEL or an alias.
	Model  string
	Prompt *gatewayv1.Prompt
	// Counted may be nil.
	Counted *gatewayv1.Counted
	// Files lets the prompt name its tenant's stored files. Only a run's own calls may.
	Files bool
}

// Audience follows a call as it goes.
type Audience interface {
	provider.Live
	// Reset says that all pieces so far are void, because their model has failed. It reports
	// whether another model may begin again.
	Reset() bool
}

// call is a request on its way along its route.
type call struct {
	*Router
	Request
	audience Audience
	record   *modelv1.CallRecord
	failures []*provider.Error
}

// Generate tries an alias's models in order, until one answers or fails for a lasting reason. The
// completion's message names the model that answered. There is a record even with an error.
func (r *Router) Generate(ctx context.Context, request Request, audience Audience) (*gatewayv1.Completion, *modelv1.CallRecord, error) {
	caller, start := request.Caller, time.Now()
	c := &call{Router: r, Request: request, audience: audience, record: &modelv1.CallRecord{
		Id: "call_" + strings.ToLower(rand.Text()), StartTime: timestamppb.New(start), RequestedModel: shown(request.Model),
		Principal: caller.GetPrincipal(), RunId: caller.GetRunId(), Step: caller.GetStep(), Agent: caller.GetAgent(), Usage: &corev1.Usage{},
	}}
	completion, err := c.travel(ctx)
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}

	c.record.Duration, c.record.Prompt = durationpb.New(time.Since(start)), record.Reference(request.Prompt)
	switch sent := slices.ContainsFunc(c.record.GetRoute(), wasSent); {
	case err == nil:
		c.record.Outcome, c.record.Completion = modelv1.CallOutcome_CALL_OUTCOME_SUCCEEDED, record.Reference(completion.GetMessage())
	case ctx.Err() != nil:
		c.record.Outcome = modelv1.CallOutcome_CALL_OUTCOME_CANCELLED
	case sent:
		c.record.Outcome, c.record.Error = modelv1.CallOutcome_CALL_OUTCOME_FAILED, faultOf(provider.AsError(err))
	default:
		c.record.Outcome, c.record.Error = modelv1.CallOutcome_CALL_OUTCOME_REFUSED, faultOf(provider.AsError(err))
	}
	if err := r.Records.Add(caller.GetTenant(), c.record); err != nil {
		r.log.WarnContext(ctx, "the record of a model call is lost", "error", err)
	}
	return completion, c.record, err
}

func wasSent(hop *modelv1.Hop) bool {
	return hop.GetOutcome() != modelv1.CallOutcome_CALL_OUTCOME_REFUSED
}

func (c *call) travel(ctx context.Context) (*gatewayv1.Completion, error) {
	targets, err := c.plan()
	if err != nil {
		return nil, err
	}
	// A model whose breaker is open goes to the end of the list, once: it beats no model at all. Not so
	// one whose provider has asked to be left alone.
	for i, listed := 0, len(targets); i < len(targets); i++ {
		t := targets[i]
		if i < listed && listed > 1 && !t.breaker.Admits(time.Now()) {
			c.note(t, &modelv1.Hop{Outcome: modelv1.CallOutcome_CALL_OUTCOME_REFUSED, Error: "its circuit breaker is open"})
			if wait := t.breaker.Asked(time.Now()); wait > 0 {
				c.failures = append(c.failures, &provider.Error{Class: provider.Transient, Message: t.reference + ": its provider has asked for a wait", RetryAfter: wait})
			} else {
				targets = append(targets, t)
			}
			continue
		}
		completion, moveOn := c.visit(ctx, t)
		if completion != nil {
			return completion, nil
		}
		if !moveOn || i == len(targets)-1 || ctx.Err() != nil || !c.audience.Reset() {
			break
		}
	}
	return nil, join(c.failures)
}

// plan returns the call's models. It refuses an unpriced one even if that is a last resort, so that
// the mistake does not wait for an outage to show.
func (c *call) plan() ([]target, error) {
	if len(c.Model) > longestName {
		return nil, unknown("a model's name may have %d bytes", longestName)
	}
	if !mayUse(c.Caller, c.Model) {
		return nil, provider.Errorf(provider.Forbidden, "the model %.80q is not among those allowed here: %s", c.Model, strings.Join(c.Caller.GetModels(), ", "))
	}
	targets, err := c.resolve(c.Model)
	if err == nil {
		first := targets[0].providerName
		if targets = inScope(c.Caller, targets); len(targets) == 0 {
			return nil, provider.Errorf(provider.Forbidden, "the caller lacks the scope %s for the model %.80q", scope.Models.Of(first), c.Model)
		}
	}
	if inDollars := budget.InDollars(c.Budgets.Of(c.Caller, time.Now())); inDollars != nil {
		for _, t := range targets {
			if t.price == nil {
				return nil, provider.Errorf(provider.BadSetup,
					"%s is in dollars, and %s has no price; add one to models.prices in the server's config, or use a budget in tokens", inDollars, t.reference)
			}
		}
	}
	return targets, err
}

// hop tries one model. If that gives no answer, it reports whether another is worth trying.
func (c *call) hop(ctx context.Context, t target, prompt *gatewayv1.Prompt) (answer *gatewayv1.Completion, moveOn bool) {
	h, start := &hop{call: c, target: t, entry: &modelv1.Hop{Outcome: modelv1.CallOutcome_CALL_OUTCOME_REFUSED}}, time.Now()
	answer, err := h.run(ctx, prompt)
	h.entry.Duration = durationpb.New(time.Since(start))
	if c.note(t, h.entry); err == nil {
		return answer, false
	}
	failure := *provider.AsError(err)
	if full, ok := errors.AsType[*limit.Full](err); ok {
		failure = provider.Error{Class: provider.Limited, Message: full.Error(), RetryAfter: full.Wait}
	}
	h.entry.Error, failure.Message = failure.Message, t.reference+": "+failure.Message
	c.failures = append(c.failures, &failure)
	// A spent quota, or an error that its server says not to repeat, lasts only for that model.
	itsOwn := h.unfit || failure.Status == http.StatusTooManyRequests || failure.Status >= http.StatusInternalServerError
	return nil, itsOwn || failure.Class == provider.Transient || failure.Class == provider.Limited
}

func (c *call) note(t target, entry *modelv1.Hop) {
	entry.Model = t.reference
	c.record.Route = append(c.record.Route, entry)
}

// join makes one failure of a route's several. Its class is the most hopeful, since the next attempt
// goes the same way, and its wait is the shortest that was asked for.
func join(failures []*provider.Error) *provider.Error {
	// soon is how long a model that named no wait is left, when others have named longer ones.
	const soon = 30 * time.Second
	hope := map[provider.Class]int{provider.Transient: 1, provider.Limited: 2}
	joined, unasked := *failures[len(failures)-1], false
	messages := make([]string, len(failures))
	for i, failure := range failures {
		if messages[i] = failure.Message; hope[failure.Class] > hope[joined.Class] {
			joined.Class, joined.Status = failure.Class, failure.Status
		}
		if failure.RetryAfter > 0 {
			joined.RetryAfter = min(failure.RetryAfter, cmp.Or(joined.RetryAfter, failure.RetryAfter))
		}
		unasked = unasked || failure.Class == provider.Transient && failure.RetryAfter == 0
	}
	if joined.Message = strings.Join(messages, "; then "); unasked {
		joined.RetryAfter = min(joined.RetryAfter, soon)
	}
	return &joined
}
