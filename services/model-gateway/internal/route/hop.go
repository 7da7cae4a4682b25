package route

import (
	"context"
	"errors"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/adapt"
	"github.com/runmesh/runmesh/services/model-gateway/internal/budget"
	"github.com/runmesh/runmesh/services/model-gateway/internal/ledger"
	"github.com/runmesh/runmesh/services/model-gateway/internal/limit"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	"github.com/runmesh/runmesh/services/model-gateway/internal/tokens"
)

// usualOutput is what a rate books for an answer that has no limit, until the true count is known.
const usualOutput = 1024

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

func (h *hop) run(ctx context.Context) (*gatewayv1.Completion, error) {
	t := h.target
	if t.unusable != nil {
		return nil, t.unusable
	}
	fitted, err := adapt.Fit(t.reference, t.can, h.call.Prompt)
	if h.unfit = err != nil; h.unfit {
		return nil, err
	}
	for err = ledger.ErrOvertaken; errors.Is(err, ledger.ErrOvertaken); {
		err = h.admit(ctx, fitted.Prompt)
	}
	if err != nil {
		return nil, blameStorage(err)
	}

	h.reservation.Limit(fitted.Prompt.GetOptions())
	completion, err := t.Generate(ctx, provider.Request{Model: t.model, Prompt: fitted.Prompt, Can: t.can}, h.call.audience)
	if err != nil {
		h.failed(ctx, provider.AsError(err))
		return nil, err
	}
	fitted.Restore(completion)
	return completion, h.answered(completion)
}

// admit returns once the call may be sent. It waits for its budgets first, so that a call which is
// short of money keeps nobody from the provider.
func (h *hop) admit(ctx context.Context, prompt *gatewayv1.Prompt) (err error) {
	c, t := h.call, h.target
	worst := budget.Call{Model: t.reference, Kind: t.kind, Price: t.price, Prompt: prompt, DefaultOutput: c.models.BoundsOf(t.providerName).DefaultOutputTokens}
	if c.Counted.GetModel() == t.reference && len(prompt.GetMessages()) == len(c.Prompt.GetMessages()) {
		worst.Counted = c.Counted
	}
	if h.reservation, err = c.Budgets.Reserve(ctx, c.Budgets.Of(c.Caller, time.Now()), worst); err != nil {
		return err
	}
	h.pass, err = t.gate.Enter(ctx, func() int64 {
		if output := prompt.GetOptions().GetMaxOutputTokens(); output > 0 {
			return tokens.Estimate(prompt) + int64(output)
		}
		return tokens.Estimate(prompt) + usualOutput
	})
	if err == nil {
		err = h.reservation.Commit(ctx)
	}
	if err != nil {
		h.pass.Leave(0)
		h.reservation.Release()
	}
	return err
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
	h.entry.AssumedUsage = h.reservation.Settle(completion.GetUsage(), completion.GetMessage())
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
