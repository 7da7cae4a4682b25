//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

const (
	// pairsPerTurn is how many whole and streamed answers a route gives before the next has its turn.
	pairsPerTurn = 50
	// mostAdded is the part of LiteLLM's added median that runmesh may add.
	mostAdded = 0.1
	// dailyBudget is never spent, but every call reserves from it and settles.
	dailyBudget = "budgets: {daily: {tokens: 1000000000000}}"
)

// What is timed.
const (
	wholeAnswer = iota
	firstToken
	endOfStream
)

var timed = [...]string{wholeAnswer: "Not streamed", firstToken: "Streamed, first token", endOfStream: "Streamed, last byte"}

// timings are a route's milliseconds for each thing that is timed.
type timings struct {
	route
	samples [len(timed)][]float64
}

func compareLatency(ctx context.Context, p *provider, runmesh, litellm string) error {
	routes := []*timings{{route: route{name: "direct", url: p.URL}}}
	for _, start := range []func() (*server, error){
		func() (*server, error) { return startLiteLLM(ctx, litellm, p) },
		func() (*server, error) { return startRunmesh(ctx, "runmesh", runmesh, p, "") },
		func() (*server, error) { return startRunmesh(ctx, "runmesh, daily budget", runmesh, p, dailyBudget) },
	} {
		s, err := start()
		if err != nil {
			return err
		}
		defer s.Remove()
		routes = append(routes, &timings{route: s.route})
	}
	for turn := range *turns + 1 {
		for _, t := range routes {
			if turn == 1 {
				clear(t.samples[:]) // The first turn warms up.
			}
			if err := t.takeTurn(ctx, p); err != nil {
				return err
			}
		}
	}
	direct, rival, shipped := routes[0], routes[1], routes[2]
	printLatency(direct, rival, routes[1:])

	var missed []error
	for what, name := range timed {
		if ratio := shipped.added(direct, what, 0.5) / rival.added(direct, what, 0.5); ratio > mostAdded {
			missed = append(missed, fmt.Errorf("%s: runmesh adds %.3f of what LiteLLM adds, which is over %v", name, ratio, mostAdded))
		}
	}
	return errors.Join(missed...)
}

func (t *timings) takeTurn(ctx context.Context, p *provider) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	before := p.requests.Load()
	for range pairsPerTurn {
		_, whole, err := t.time(ctx, false)
		if err != nil {
			return err
		}
		first, last, err := t.time(ctx, true)
		if err != nil {
			return err
		}
		for what, took := range [...]time.Duration{wholeAnswer: whole, firstToken: first, endOfStream: last} {
			t.samples[what] = append(t.samples[what], took.Seconds()*1e3)
		}
	}
	if served := p.requests.Load() - before; served != 2*pairsPerTurn {
		return fmt.Errorf("%s: the provider got %d requests for %d calls", t.name, served, 2*pairsPerTurn)
	}
	return nil
}

func (t *timings) time(ctx context.Context, stream bool) (first, last time.Duration, err error) {
	// What a gateway does after it has answered must not count against the next request.
	defer time.Sleep(*pause)
	request := t.request(ctx, instant, stream)
	start := time.Now()
	err = t.call(request, func() { first = time.Since(start) })
	return first, time.Since(start), err
}

func (t *timings) quantile(what int, q float64) float64 {
	sorted := slices.Sorted(slices.Values(t.samples[what]))
	return sorted[int(q*float64(len(sorted)-1))]
}

func (t *timings) added(direct *timings, what int, q float64) float64 {
	return t.quantile(what, q) - direct.quantile(what, q)
}

func printLatency(direct, rival *timings, gateways []*timings) {
	fmt.Printf("Latency in ms, over %d requests a row, one at a time\n", len(direct.samples[wholeAnswer]))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for what, name := range timed {
		fmt.Fprintf(table, "\t\t\t\t\t\n%s\tp50\tp99\tadded p50\tadded p99\tadded p50 / LiteLLM's\n", name)
		fmt.Fprintf(table, "  %s\t%.2f\t%.2f\t\t\t\n", direct.name, direct.quantile(what, 0.5), direct.quantile(what, 0.99))
		for _, t := range gateways {
			added := t.added(direct, what, 0.5)
			fmt.Fprintf(table, "  %s\t%.2f\t%.2f\t%.2f\t%.2f\t%.3f\n", t.name, t.quantile(what, 0.5), t.quantile(what, 0.99),
				added, t.added(direct, what, 0.99), added/rival.added(direct, what, 0.5))
		}
	}
	_ = table.Flush()
	fmt.Println()
}
