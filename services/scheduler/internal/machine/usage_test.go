package machine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// addSpent puts what `spend` named where the call's service would.
func (p *player) addSpent(result *machine.Result, call machine.Call) {
	switch {
	case p.spent == nil:
		return
	case result.Completion != nil:
		result.Completion.Usage, result.Completion.Message.Model = p.spent, "b/y"
	case result.Exit != nil:
		result.Exit.Usage = p.spent
	case call.Model != nil, call.Command != nil:
		result.Failure.Usage = p.spent
	default:
		result.Usage = p.spent
	}
	if p.spent = nil; call.Model != nil {
		result.Record = &modelv1.CallRecord{
			Provider: "b", Route: []*modelv1.Hop{{Model: "a/x", Error: "down"}, {Model: "b/y"}},
			Prompt: &modelv1.ContentReference{Digest: "in"}, Completion: &modelv1.ContentReference{Digest: "out"},
		}
	}
}

func (p *player) showPayer(name string) {
	switch call := p.call(name); {
	case call.Model != nil:
		p.print(brief(call.Model.GetCaller().ProtoReflect()))
		p.print("options", brief(call.Model.GetPrompt().GetOptions().ProtoReflect()))
		p.print("counted", brief(call.Model.GetCounted().ProtoReflect()))
	case call.Command != nil:
		p.print(brief(call.Command.GetCommand().GetModelCaller().ProtoReflect()))
	default:
		p.print(brief(p.children[name].Started.GetParent().ProtoReflect()))
	}
}

func TestAChildSpendsFromTheBudgetsAboveAndReportsHoweverItEnds(t *testing.T) {
	for _, end := range []string{"say ask/turn/0/model#1 Hi.", "fail ask/turn/0/model#1 budget spent"} {
		p := newPlayer(t, "name: child\nbudget: {tokens: 50}\nagents: {a: {model: m}}\nsteps: [{id: ask, agent: a, prompt: Go.}]")
		p.state, p.calls = machine.New(p.definition, p.limits), map[string]machine.Call{}
		above := []*corev1.Budget{{RunId: "run_top", Agent: "boss", Usd: new(0.0)}}
		p.commit(p.state.Start("acme", "run_1", &eventv1.RunStarted{
			Input: &corev1.Json{Text: "{}"}, Principal: "ci", Parent: &eventv1.Parent{RunId: "run_top", Budgets: above},
		}, p.now))
		p.play("wait 0s")
		assert.Equal(t, "{tenant=`acme` principal=`ci` run_id=`run_1` step=`ask` agent=`ask` budgets=[{run_id=`run_1` tokens=50} {run_id=`run_top` agent=`boss` usd=0}]}",
			brief(p.call("ask/turn/0/model#1").Model.GetCaller().ProtoReflect()))
		p.play("spend 7 2 0.5")
		p.play(end)
		assert.Equal(t, "{input_tokens=7 output_tokens=2 cost_usd=0.5}", brief(p.state.Pending().Chores[0].Report.Usage.ProtoReflect()), end)
	}
}

// bill is what one attempt consumed, with its cost in billionths of a dollar.
type bill struct {
	step          string
	seq           int64
	tokens, nanos int64
}

// bill makes up the usage of a result that is about to be recorded.
func (w *simulation) bill(step string) *corev1.Usage {
	b := bill{step, int64(len(w.journal)) + 1, 1 + w.random.Int64N(1000), w.random.Int64N(3e8)}
	w.bills = append(w.bills, b)
	return &corev1.Usage{InputTokens: b.tokens, CostUsd: float64(b.nanos) / 1e9}
}

// checkUsage compares the run, and each step that ended, with the exact sum of the bills inside.
func (w *simulation) checkUsage() {
	check := func(got *corev1.Usage, path string, from, to int64) {
		var sum bill
		for _, b := range w.bills {
			inside := path == "" || b.step == path || strings.HasPrefix(b.step, path+".") || strings.HasPrefix(b.step, path+"[")
			if inside && from < b.seq && b.seq < to {
				sum.tokens, sum.nanos = sum.tokens+b.tokens, sum.nanos+b.nanos
			}
		}
		require.Equal(w.t, []any{sum.tokens, float64(sum.nanos) / 1e9}, []any{got.GetInputTokens(), got.GetCostUsd()}, "the usage of %q", path)
	}
	began := map[string]int64{}
	for _, e := range w.journal {
		switch {
		case e.GetStepStarted().GetAttempt() == 1:
			began[e.GetStep()] = e.GetSeq()
		case e.GetStepCompleted() != nil:
			check(e.GetStepCompleted().GetUsage(), e.GetStep(), began[e.GetStep()], e.GetSeq())
		case e.GetStepFailed() != nil:
			check(e.GetStepFailed().GetUsage(), e.GetStep(), began[e.GetStep()], e.GetSeq())
		case e.GetStepCancelled() != nil:
			check(e.GetStepCancelled().GetUsage(), e.GetStep(), began[e.GetStep()], e.GetSeq())
		}
	}
	check(w.state.Summary().GetUsage(), "", 0, int64(len(w.journal)))
}
