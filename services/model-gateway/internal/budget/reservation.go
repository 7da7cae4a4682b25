package budget

import (
	"cmp"
	"context"
	"errors"
	"math"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/tokens"
	"github.com/runmesh/runmesh/services/model-gateway/internal/ledger"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

const (
	// leastOutput is the smallest output limit that every API takes, and mostForEffort the largest that
	// every model with an effort does.
	leastOutput, mostForEffort = 16, 32_000
	// mostExcess keeps one wild count from making a model's every later call too dear.
	mostExcess = 4096
)

// Call is a call to one model, as far as its worst case depends on it.
type Call struct {
	// Model is the PROVIDER/MODEL, and Kind its provider's.
	Model, Kind string
	// Price and Counted may be nil.
	Price   *config.Price
	Prompt  *gatewayv1.Prompt
	Counted *gatewayv1.Counted
	// DefaultOutput is the most output that a prompt with no limit of its own is allowed, beside
	// the thinking tokens that it asks for.
	DefaultOutput int32
	// Waits is called if the call has to wait for room.
	Waits func()
}

// Reservation is a call's worst case, set aside in all its budgets. Exactly one of Release, Forfeit
// and Settle ends it. A nil one, for a call under no budget, does nothing.
type Reservation struct {
	keeper  *Keeper
	call    Call
	budgets []Budget
	hold    *ledger.Hold
	// bound is that of the prompt's tokens, and input adds what the model is known to count on top.
	bound, input int64
	// squeezed is set when a budget has made the output limit smaller than it would have been.
	squeezed bool
}

// Reserve waits until a call's worst case fits, or is known never to. A prompt's own output limit
// must fit whole, and one that has none is given what there is room for.
func (k *Keeper) Reserve(ctx context.Context, budgets []Budget, call Call) (*Reservation, error) {
	if len(budgets) == 0 {
		return nil, nil
	}
	r := &Reservation{keeper: k, call: call, budgets: budgets}
	var err error
	if r.bound, err = tokens.Bound(call.Kind, call.Model, call.Prompt, call.Counted); err != nil {
		return nil, provider.Errorf(provider.BadRequest, "the call cannot be held to %s: %v", budgets[0], err)
	}
	k.mu.Lock()
	r.input = r.bound + k.excess[call.Model]
	k.mu.Unlock()

	caps := make([]ledger.Cap, len(budgets))
	for i, b := range budgets {
		caps[i] = b.cap()
	}
	wish := r.wish()
	r.hold, err = k.ledger.Reserve(ctx, caps, wish)
	if short, ok := errors.AsType[*ledger.Shortfall](err); ok {
		b, fix := budgets[short.Cap], "raise "+budgets[short.Cap].setting
		if wish.Least > leastOutput {
			fix += ", or lower the call's output limit"
		}
		return nil, provider.Errorf(provider.OverBudget, "%s; %s", b.shortOf(wish.Base.Add(wish.Least, wish.Unit), short.Spent), fix)
	} else if err != nil {
		return nil, err
	}
	r.squeezed = r.hold.Units < wish.Most
	return r, nil
}

func (r *Reservation) wish() ledger.Wish {
	price := cmp.Or(r.call.Price, &config.Price{})
	thinking := r.call.Prompt.GetOptions().GetThinking()
	most := int64(r.call.DefaultOutput) + int64(provider.ThinkingTokens(thinking))
	if thinking.GetEffort() != "" {
		most = min(most, int64(max(r.call.DefaultOutput, mostForEffort)))
	}
	wish := ledger.Wish{
		Base: atMost(r.input, price.Input, price.CacheRead, price.CacheWrite), Unit: atMost(1, price.Output),
		Least: int64(min(leastOutput, r.call.DefaultOutput)), Most: min(most, math.MaxInt32), Waits: r.call.Waits,
	}
	if own := int64(r.call.Prompt.GetOptions().GetMaxOutputTokens()); own > 0 {
		wish.Least, wish.Most = own, own
	}
	return wish
}

// Limit gives a call's options the output limit that was reserved for.
func (r *Reservation) Limit(options *gatewayv1.Options) {
	if r != nil {
		options.MaxOutputTokens = new(int32(r.hold.Units))
	}
}

// Commit is the last thing before the call is sent: from here on a crash charges it in full.
func (r *Reservation) Commit(ctx context.Context) error {
	if r == nil {
		return nil
	}
	return r.hold.Commit(ctx)
}

// Release charges nothing.
func (r *Reservation) Release() {
	if r != nil {
		r.hold.Settle(ledger.Amount{})
	}
}

// Forfeit charges the worst case, for a call whose outcome is unknown, and returns it.
func (r *Reservation) Forfeit() *corev1.Usage {
	if r == nil {
		return nil
	}
	return r.assume(r.input, r.hold.Units)
}

// Settle charges an answer's priced usage. Where the provider left a count out, it charges the most that this
// can have been, and returns what it assumed.
func (r *Reservation) Settle(answer *gatewayv1.Completion) (assumed *corev1.Usage) {
	if r == nil {
		return nil
	}
	usage := answer.GetUsage()
	input, output := usage.GetInputTokens(), usage.GetOutputTokens()
	if input > r.input && tokens.TextOnly(r.call.Prompt) {
		r.keeper.learn(r.call.Model, input-r.bound)
	}
	if input == 0 || output == 0 {
		return r.assume(cmp.Or(input, r.input), cmp.Or(output, r.uncounted(answer)))
	}
	r.hold.Settle(ledger.Amount{Tokens: input + output, NanoUSD: nanos(usage.GetCostUsd())})
	return nil
}

// uncounted bounds an answer's output by what it shows, unless there are signs of more than that.
func (r *Reservation) uncounted(answer *gatewayv1.Completion) int64 {
	thinks := provider.ThinkingTokens(r.call.Prompt.GetOptions().GetThinking()) > 0
	if thinks || len(answer.GetMessage().GetParts()) == 0 || answer.GetFinishReason() == modelv1.FinishReason_FINISH_REASON_LENGTH {
		return r.hold.Units
	}
	return min(r.hold.Units, tokens.BoundAnswer(answer.GetMessage()))
}

func (r *Reservation) assume(input, output int64) *corev1.Usage {
	price := cmp.Or(r.call.Price, &config.Price{})
	charge := atMost(input, price.Input, price.CacheRead, price.CacheWrite).Add(1, atMost(output, price.Output))
	r.hold.Settle(charge)
	return &corev1.Usage{InputTokens: input, OutputTokens: output, CostUsd: dollars(charge.NanoUSD)}
}

// CutShort returns an error if an answer ended at an output limit that a budget had lowered. Such
// an answer would otherwise pass for all that the model had to say.
func (r *Reservation) CutShort(answer *gatewayv1.Completion) error {
	if r == nil || !r.squeezed || answer.GetFinishReason() != modelv1.FinishReason_FINISH_REASON_LENGTH {
		return nil
	}
	b := r.budgets[r.hold.Tightest]
	return provider.Errorf(provider.OverBudget, "%s ran out after %d tokens of the answer; raise %s", b, r.hold.Units, b.setting)
}

// learn remembers that a model's server adds more to a prompt than is allowed for.
func (k *Keeper) learn(model string, excess int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.excess[model] = min(max(k.excess[model], excess), mostExcess)
}
