package cli

import (
	"context"
	"iter"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func modelsCommand(c console) *cobra.Command {
	return noun("models", "Look up models, their calls and today's budget", modelsDescribeCommand(c), modelsCallsCommand(c), modelsBudgetCommand(c))
}

func modelsDescribeCommand(c console) *cobra.Command {
	var name string
	l := listing[*modelv1.Model]{
		empty: "no models",
		fetch: func(ctx context.Context, s server) iter.Seq2[*modelv1.Model, error] {
			return yielded(s.DescribeModel(ctx, name))
		},
		reply:  func(models []*modelv1.Model) proto.Message { return &modelv1.DescribeModelResponse{Models: models} },
		header: []string{"MODEL", "KIND", "INPUT", "OUTPUT", "CACHE-READ", "CACHE-WRITE", "BREAKER", "CAPABILITIES"},
		rows:   modelRows,
	}
	command := l.command(c, "Show where a call to a model or an alias would go")
	command.Long = command.Short + ".\nPrices are in US dollars for a million tokens."
	command.Use, command.Args = "describe NAME", exactlyOne("a model, as PROVIDER/MODEL or an alias")
	command.PreRun = func(_ *cobra.Command, args []string) { name = args[0] }
	return command
}

func modelRows(model *modelv1.Model) [][]string {
	row, price := []string{cell(model.GetName()), cell(model.GetKind())}, model.GetPrice()
	for _, rate := range []float64{price.GetInput(), price.GetOutput(), price.GetCacheRead(), price.GetCacheWrite()} {
		if price == nil {
			row = append(row, cell(""))
		} else {
			row = append(row, "$"+humanize.Ftoa(rate))
		}
	}
	breaker := terminal.Good.Render("closed")
	if until := model.GetOpenUntilTime(); until != nil {
		breaker = terminal.Bad.Render("open until " + localTime(until))
	}
	return [][]string{append(row, breaker, cell(strings.Join(model.GetCapabilities(), ",")))}
}

func modelsCallsCommand(c console) *cobra.Command {
	var options client.ModelCallOptions
	l := listing[*modelv1.CallRecord]{
		empty: "no model calls",
		fetch: func(ctx context.Context, s server) iter.Seq2[*modelv1.CallRecord, error] {
			return s.ModelCalls(ctx, options)
		},
		reply:  func(calls []*modelv1.CallRecord) proto.Message { return &modelv1.ListModelCallsResponse{Calls: calls} },
		header: []string{"STARTED", "RUN", "STEP", "MODEL", "OUTCOME", "IN", "OUT", "COST", "TOOK", "NOTE"},
		rows:   callRows,
	}
	command := l.command(c, "List the records of model calls, oldest first")
	command.Use, command.Example = "calls", "  runmesh models calls --since 1h\n  runmesh models calls --run ID --json"
	flags := command.Flags()
	flags.StringVar(&options.RunID, "run", "", "list only the calls of the run `ID`")
	flags.Func("since", "list only the calls that ended at or after `TIME`: 2h (ago), 2025-09-30, or '2025-09-30 14:00'", timeSetter(&options.Since))
	flags.Uint16Var(&l.limit, "limit", 100, "list at most `N` calls; 0 lists all")
	_ = command.RegisterFlagCompletionFunc("run", completeFromMesh(&l.place, runIDs))
	return command
}

func callRows(call *modelv1.CallRecord) [][]string {
	model, style, note := call.GetRequestedModel(), terminal.Bad, call.GetError().GetMessage()
	if call.GetOutcome() == modelv1.CallOutcome_CALL_OUTCOME_SUCCEEDED {
		model, style = call.GetModel(), terminal.Good
		if route := call.GetRoute(); len(route) > 1 {
			note = "fell back from " + route[0].GetModel()
		}
	}
	outcome, usage := strings.ToLower(strings.TrimPrefix(call.GetOutcome().String(), "CALL_OUTCOME_")), call.GetUsage()
	return [][]string{{
		localTime(call.GetStartTime()), cell(call.GetRunId()), shortCell(call.GetStep()), cell(model), style.Render(outcome),
		tokensCell(usage.GetInputTokens()), tokensCell(usage.GetOutputTokens()), costCell(usage),
		terminal.Duration(call.GetDuration().AsDuration()), shortCell(note),
	}}
}

func modelsBudgetCommand(c console) *cobra.Command {
	l := listing[*modelv1.DailyBudget]{
		empty: "the budget caps nothing",
		fetch: func(ctx context.Context, s server) iter.Seq2[*modelv1.DailyBudget, error] {
			budget, err := s.DailyBudget(ctx)
			return yielded([]*modelv1.DailyBudget{budget}, err)
		},
		reply:  func(budgets []*modelv1.DailyBudget) proto.Message { return budgets[0] },
		header: []string{"UNIT", "CAP", "SPENT", "RESERVED", "LEFT", "RESETS"},
		rows:   budgetRows,
	}
	command := l.command(c, "Show what is left of the tenant's budget for today")
	command.Use = "budget"
	return command
}

func budgetRows(b *modelv1.DailyBudget) (rows [][]string) {
	if b.Usd != nil {
		rows = append(rows, budgetRow("usd", terminal.Dollars, b.GetUsd(), b.GetSpentUsd(), b.GetReservedUsd(), localTime(b.GetResetTime())))
	}
	if b.Tokens != nil {
		rows = append(rows, budgetRow("tokens", humanize.Comma, b.GetTokens(), b.GetSpentTokens(), b.GetReservedTokens(), localTime(b.GetResetTime())))
	}
	return rows
}

func budgetRow[N int64 | float64](unit string, write func(N) string, most, spent, reserved N, resets string) []string {
	return []string{unit, write(most), write(spent), write(reserved), write(max(most-spent-reserved, 0)), resets}
}

func tokensCell(tokens int64) string {
	if tokens == 0 {
		return cell("")
	}
	return humanize.Comma(tokens)
}

func costCell(usage *corev1.Usage) string {
	return cell(terminal.Cost(usage))
}
