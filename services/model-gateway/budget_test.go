package modelgateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func uses(input, output int64, reason string) http.HandlerFunc {
	return pt.Stream(pt.Events(
		fmt.Sprintf(`{"choices":[{"delta":{"content":"ok"},"finish_reason":%q}]}`, reason),
		fmt.Sprintf(`{"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, input, output), "[DONE]")...)
}

// greedy serves a model that uses all of its output limit, and counts the tokens.
func greedy(t *testing.T) (*pt.Server, *atomic.Int64) {
	total := &atomic.Int64{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Limit int64 `json:"max_tokens"`
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		total.Add(10 + request.Limit)
		uses(10, request.Limit, "stop")(w, r)
	}))
	t.Cleanup(server.Close)
	return &pt.Server{URL: server.URL}, total
}

// under returns a request that counts against budgets. A limit of 0 is none.
func (g *gateway) under(model string, limit int32, budgets ...*corev1.Budget) *gatewayv1.GenerateRequest {
	request := g.request(model, pt.User("Go."))
	request.Caller, request.Prompt.Tools = &gatewayv1.Caller{Tenant: "default", RunId: "run", Budgets: budgets}, nil
	if request.Prompt.Options = (&gatewayv1.Options{}); limit > 0 {
		request.Prompt.Options.MaxOutputTokens = &limit
	}
	return request
}

func inTokens(agent string, tokens int64) *corev1.Budget {
	return &corev1.Budget{RunId: "run", Agent: agent, Tokens: &tokens}
}

func codeOf(response *gatewayv1.GenerateResponse) string {
	return response.GetFailure().GetError().GetCode()
}

func TestParallelCallsOnSeveralGatewaysStayWithinABudget(t *testing.T) {
	server, total := greedy(t)
	first := start(t, pair(server, server), nil)
	var calls sync.WaitGroup
	var answered atomic.Int64
	for _, g := range []*gateway{first, startIn(t, first.mesh, nil), startIn(t, first.mesh, nil)} {
		for range 20 {
			calls.Go(func() {
				if response := g.must(g.under("first/m", 200, inTokens("", 2200))); response.GetCompletion() != nil {
					answered.Add(1)
				} else {
					assert.Equal(t, "budget_exceeded", codeOf(response))
				}
			})
		}
	}
	calls.Wait()
	// Only eight worst cases fit at once, so the last two calls have waited for others to settle.
	assert.Equal(t, []int64{10, 2100}, []int64{answered.Load(), total.Load()})
}

func TestACallWithNoLimitGetsWhatItsTightestBudgetHasLeft(t *testing.T) {
	server := pt.Serve(t, uses(10, 90, "stop"), uses(10, 90, "stop"), uses(10, 737, "length"))
	g := start(t, pair(server, server), nil)
	run, agent := inTokens("", 100_000), inTokens("ask", 1000)

	g.must(g.under("first/m", 0, run))
	g.must(g.under("first/m", 0, run, agent))
	cut := g.must(g.under("first/m", 0, run, agent))
	for i, limit := range []int{8192, 937, 837} {
		assert.Contains(t, server.Requests()[i].Body, fmt.Sprintf(`"max_tokens":%d`, limit))
	}
	assert.Equal(t, "first/m: the budget of the agent at ask ran out after 837 tokens of the answer; raise the agent's budget", cut.GetFailure().GetError().GetMessage())
	assert.EqualValues(t, 737, cut.GetFailure().GetUsage().GetOutputTokens())

	assert.Equal(t,
		"first/m: the budget of the agent at ask is 1000 tokens, of which 847 are spent, and the call may take 263; raise the agent's budget, or lower the call's output limit",
		g.must(g.under("first/m", 200, run, agent)).GetFailure().GetError().GetMessage())
	assert.Len(t, server.Requests(), 3)
}

func TestWhatEachEndingIsCharged(t *testing.T) {
	for name, c := range map[string]struct {
		answer  http.HandlerFunc
		tokens  int64
		usd     float64
		assumed bool
	}{
		"an answer":           {uses(10, 5, "stop"), 15, 0.00007, false},
		"a refusal":           {pt.Reply(http.StatusTooManyRequests, "slow down"), 0, 0, false},
		"a broken stream":     {pt.Then(begins("Hel"), pt.Break), 63 + 100, 0.001126, true},
		"no usage":            {uses(0, 0, "stop"), 63 + 14, 0.000266, true},
		"no usage, cut short": {uses(0, 0, "length"), 63 + 100, 0.001126, true},
		"cached input": {
			pt.Then(begins("ok"), pt.Stream(pt.Events(`{"usage":{"prompt_tokens":10,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":8}}}`, "[DONE]")...)),
			11, 0.000018, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := pt.Serve(t, c.answer)
			g := start(t, pair(server, server)+"\n  prices: {first/*: {input: 2, output: 10, cache_read: 0.5}}\nbudgets: {daily: {usd: 1}}", nil)
			record := g.must(g.under("first/m", 100)).GetRecord()
			assert.Equal(t, c.assumed, record.GetRoute()[0].GetAssumedUsage() != nil)

			// What one gateway has charged lasts for the next.
			g.stop()
			client, ctx := startIn(t, g.mesh, nil).reports()
			reply, err := client.GetDailyBudget(ctx, &modelv1.GetDailyBudgetRequest{})
			require.NoError(t, err)
			pt.AssertEqual(t, &modelv1.DailyBudget{Usd: new(1.0), SpentTokens: c.tokens, SpentUsd: c.usd, ResetTime: reply.GetBudget().GetResetTime()}, reply.GetBudget())
		})
	}
}

func TestADollarBudgetRefusesAModelWithNoPrice(t *testing.T) {
	server := pt.Serve(t, says("Hello."))
	g := start(t, pair(server, server)+"\n  prices: {first/m: {input: 1, output: 1}}", nil)
	dollar := &corev1.Budget{RunId: "run", Usd: new(1.0)}

	assert.Contains(t, g.must(g.under("both", 0, dollar)).GetFailure().GetError().GetMessage(), "second/org/m has no price")
	assert.Empty(t, server.Requests())
	assert.InDelta(t, 0.000008, g.must(g.under("first/m", 0, dollar)).GetCompletion().GetUsage().GetCostUsd(), 1e-12)
}

func TestAServerThatAddsToPromptsIsAllowedForFromThenOn(t *testing.T) {
	server := pt.Serve(t, uses(600, 1, "stop"))
	g := start(t, pair(server, server), nil)
	assert.Empty(t, codeOf(g.must(g.under("first/m", 20, inTokens("", 1000)))))
	assert.Equal(t, "budget_exceeded", codeOf(g.must(g.under("first/m", 20, inTokens("", 1000)))))
}

func TestADeletedRunsBudgetsAreForgotten(t *testing.T) {
	server, _ := greedy(t)
	g := start(t, pair(server, server), nil)
	budgets := []*corev1.Budget{inTokens("", 300), inTokens("ask", 300)}
	assert.Empty(t, codeOf(g.must(g.under("first/m", 200, budgets...))))
	g.stop()

	g = startIn(t, g.mesh, nil)
	for _, c := range []struct{ deleted, code string }{{"ru", "budget_exceeded"}, {"run", ""}} {
		_, err := gatewayv1.NewModelServiceClient(g.conn).DeleteBudgets(g.ctx, &gatewayv1.DeleteBudgetsRequest{Tenant: "default", RunId: c.deleted})
		require.NoError(t, err)
		assert.Equal(t, c.code, codeOf(g.must(g.under("first/m", 200, budgets...))))
	}
}
