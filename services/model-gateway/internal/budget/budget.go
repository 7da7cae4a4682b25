// Package budget prices model calls, and holds them to the budgets of agents, runs and tenants.
package budget

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/blob"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/ledger"
)

// Keeper keeps all budgets. It is safe for concurrent use.
type Keeper struct {
	ledger *ledger.Ledger
	daily  config.Budgets
	zone   *time.Location

	mu sync.Mutex
	// excess has, for each PROVIDER/MODEL that has counted more than our bound, the most by which.
	excess map[string]int64
}

// NewKeeper returns a keeper that has its accounts in a ledger.
func NewKeeper(accounts *ledger.Ledger, daily config.Budgets) (*Keeper, error) {
	zone, err := time.LoadLocation(daily.Timezone)
	return &Keeper{ledger: accounts, daily: daily, zone: zone, excess: map[string]int64{}}, err
}

// Budget is one cap that a call counts against.
type Budget struct {
	config.Budget
	account string
	// name completes "the budget of", and setting says where it is raised.
	name, setting string
}

// Of returns the budgets that a caller's calls count against at a time.
func (k *Keeper) Of(caller *gatewayv1.Caller, now time.Time) []Budget {
	var budgets []Budget
	for _, declared := range caller.GetBudgets() {
		b := Budget{
			Budget:  config.Budget{USD: declared.Usd, Tokens: declared.Tokens},
			account: runPrefix(caller.GetTenant(), declared.GetRunId()) + ".all", name: "the run " + declared.GetRunId(), setting: "the workflow's budget",
		}
		if agent := declared.GetAgent(); agent != "" {
			b.account = runPrefix(caller.GetTenant(), declared.GetRunId()) + "." + blob.Digest([]byte(agent))[:32]
			b.name, b.setting = "the agent at "+agent, "the agent's budget"
		}
		budgets = append(budgets, b)
	}
	if daily := k.daily.DailyOf(caller.GetTenant()); daily != nil {
		day := now.In(k.zone).Format(time.DateOnly)
		budgets = append(budgets, Budget{*daily, "day." + caller.GetTenant() + "." + day, "the tenant " + caller.GetTenant() + " for " + day, "budgets in the server's config"})
	}
	return budgets
}

// runAccounts starts the keys of the accounts that go with a run.
const runAccounts = "run."

func runPrefix(tenant, run string) string {
	return runAccounts + tenant + "." + run
}

// Daily returns how a tenant's budget stands on the day of a time, or nil if it has none.
func (k *Keeper) Daily(ctx context.Context, tenant string, now time.Time) (*modelv1.DailyBudget, error) {
	budgets := k.Of(&gatewayv1.Caller{Tenant: tenant}, now)
	if len(budgets) == 0 {
		return nil, nil
	}
	spent, held, err := k.ledger.Balance(ctx, budgets[0].cap())
	year, month, day := now.In(k.zone).Date()
	return &modelv1.DailyBudget{
		Usd: budgets[0].USD, Tokens: budgets[0].Tokens,
		SpentUsd: dollars(spent.NanoUSD), SpentTokens: spent.Tokens, ReservedUsd: dollars(held.NanoUSD), ReservedTokens: held.Tokens,
		ResetTime: timestamppb.New(time.Date(year, month, day+1, 0, 0, 0, 0, k.zone)),
	}, err
}

// Delete forgets what a run and its agents have spent.
func (k *Keeper) Delete(ctx context.Context, tenant, run string) error {
	return k.ledger.Delete(ctx, runPrefix(tenant, run))
}

// InDollars returns the first of some budgets that has a cap in dollars, or nil.
func InDollars(budgets []Budget) *Budget {
	if i := slices.IndexFunc(budgets, func(b Budget) bool { return b.USD != nil }); i >= 0 {
		return &budgets[i]
	}
	return nil
}

func (b Budget) String() string { return "the budget of " + b.name }

func (b Budget) cap() ledger.Cap {
	limit := ledger.Amount{Calls: ledger.Plenty, Tokens: ledger.Plenty, NanoUSD: ledger.Plenty}
	if b.USD != nil {
		limit.NanoUSD = nanos(*b.USD)
	}
	if b.Tokens != nil {
		limit.Tokens = min(*b.Tokens, ledger.Plenty)
	}
	return ledger.Cap{Account: b.account, Limit: limit, Deletable: strings.HasPrefix(b.account, runAccounts)}
}

// shortOf words why an amount does not fit beside what has been spent.
func (b Budget) shortOf(need, spent ledger.Amount) string {
	limit := b.cap().Limit
	if spent.Tokens+need.Tokens > limit.Tokens {
		return fmt.Sprintf("%s is %d tokens, of which %d are spent, and the call may take %d", b, limit.Tokens, spent.Tokens, need.Tokens)
	}
	usd := func(nanos int64) string { return "$" + strconv.FormatFloat(dollars(nanos), 'f', -1, 64) }
	return fmt.Sprintf("%s is %s, of which %s is spent, and the call may cost %s", b, usd(limit.NanoUSD), usd(spent.NanoUSD), usd(need.NanoUSD))
}
