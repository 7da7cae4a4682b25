package route

import (
	"context"
	"errors"
	"regexp"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/tokens"
	"github.com/runmesh/runmesh/services/model-gateway/internal/adapt"
	"github.com/runmesh/runmesh/services/model-gateway/internal/budget"
	"github.com/runmesh/runmesh/services/model-gateway/internal/ledger"
	"github.com/runmesh/runmesh/services/model-gateway/internal/limit"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// usualOutput is what a rate books for an answer that has no limit, until the true count is known.
const usualOutput = 1024

// outputLimit matches the names that providers have for one.
var outputLimit = regexp.MustCompile(`(?i)max_?(output|completion)?_?tokens`)

// hop is a call's try at one model.
type hop struct {
	call   *call
	target target
	entry  *modelv1.Hop
	// unfit is set when the model lacks a capability that the prompt needs.
	unfit bool

	reservation *budget.Reservation
	pass        *limit.Pass
}

func (h *hop) run(ctx context.Context, prompt *gatewayv1.Prompt) (*gatewayv1.Completion, error) {
	t := h.target
	if t.unusable != nil {
		return nil, t.unusable
	}
	fitted, err := adapt.Fit(t.reference, t.can, prompt)
	if h.unfit = err != nil; h.unfit {
		return nil, err
	}
	h.pass = t.gate.Pass()
	for err = ledger.ErrOvertaken; errors.Is(err, ledger.ErrOvertaken); {
		err = h.admit(ctx, fitted.Prompt)
	}
	if err != nil {
		return nil, blameStorage(err)
	}

	unlimited := fitted.Prompt.GetOptions().GetMaxOutputTokens() == 0
	h.reservation.Limit(fitted.Prompt.GetOptions())
	completion, err := t.Generate(ctx, provider.Request{Model: t.model, Prompt: fitted.Prompt, Can: t.can}, h.call.audience)
	if err != nil {
		failure := *provider.AsError(err)
		if h.failed(ctx, &failure); unlimited && failure.Class == provider.BadRequest && outputLimit.MatchString(failure.Message) {
			failure.Message += "; the call has no max_output_tokens, so set that, or the provider's default_output_tokens"
		}
		return nil, &failure
	}
	fitted.Restore(completion)
	return completion, h.answered(completion)
}

// admit returns once the call may be sent. It sets no money aside while it queues for its provider,
// and steps out of that queue while it waits for money, so that neither wait holds up the other's calls.
func (h *hop) admit(ctx context.Context, prompt *gatewayv1.Prompt) (err error) {
	c, t := h.call, h.target
	h.reservation = nil
	defer func() {
		if err != nil {
			h.pass.Leave(0)
			h.reservation.Release()
		}
	}()
	if err := h.pass.Queue(ctx); err != nil {
		return err
	}
	worst := budget.Call{Model: t.reference, Kind: t.kind, Price: t.price, Prompt: prompt, DefaultOutput: c.models.BoundsOf(t.providerName).DefaultOutputTokens}
	worst.Waits = func() { h.pass.Leave(0) }
	if c.Counted.GetModel() == t.reference && len(prompt.GetMessages()) == len(c.Prompt.GetMessages()) {
		worst.Counted = c.Counted
	}
	if h.reservation, err = c.Budgets.Reserve(ctx, c.Budgets.Of(c.Caller, time.Now()), worst); err != nil {
		return err
	}
	err = h.pass.Enter(ctx, func() int64 {
		if output := prompt.GetOptions().GetMaxOutputTokens(); output > 0 {
			return tokens.Estimate(prompt) + int64(output)
		}
		return tokens.Estimate(prompt) + usualOutput
	})
	if err != nil {
		return err
	}
	return h.reservation.Commit(ctx)
}

// blameStorage classifies what kept a call from being admitted, if that was no budget and no limit.
func blameStorage(err error) error {
	_, classified := errors.AsType[*provider.Error](err)
	if _, full := errors.AsType[*limit.Full](err); classified || full {
		return err
	}
	return provider.Errorf(provider.Transient, "the call's budgets and limits cannot be checked: %v", err)
}

func (h *hop) failed(ctx context.Context, failure *provider.Error) {
	if failure.Unbilled {
		h.reservation.Release()
		h.pass.Leave(0)
	} else {
		h.entry.AssumedUsage = h.reservation.Forfeit()
		h.pass.Leave(-1)
	}
	if h.entry.Outcome = modelv1.CallOutcome_CALL_OUTCOME_FAILED; ctx.Err() != nil {
		h.entry.Outcome = modelv1.CallOutcome_CALL_OUTCOME_CANCELLED
	} else if failure.Class == provider.Transient {
		h.target.breaker.Failed(time.Now(), failure.RetryAfter)
	}
}

func (h *hop) answered(completion *gatewayv1.Completion) error {
	t, record := h.target, h.call.record
	completion.Message.Model, completion.Usage = t.reference, budget.Priced(completion.GetUsage(), t.price)
	record.Provider, record.Model, record.Usage = t.providerName, t.reference, completion.GetUsage()
	t.breaker.Answered()
	h.entry.AssumedUsage = h.reservation.Settle(completion)
	h.pass.Leave(reported(completion.GetUsage()))

	err := h.reservation.CutShort(completion)
	if h.entry.Outcome = modelv1.CallOutcome_CALL_OUTCOME_SUCCEEDED; err != nil {
		h.entry.Outcome = modelv1.CallOutcome_CALL_OUTCOME_FAILED
	}
	return err
}

// reported returns a usage's tokens, or -1 when the provider gave none.
func reported(usage *corev1.Usage) int64 {
	if usage.GetInputTokens() == 0 {
		return -1
	}
	return usage.GetInputTokens() + usage.GetOutputTokens()
}
