// Package route takes a call to the model, or the list of models, that it names, within budgets and
// limits, and records what came of it.
package route

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/pattern"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/model-gateway/internal/breaker"
	"github.com/runmesh/runmesh/services/model-gateway/internal/budget"
	"github.com/runmesh/runmesh/services/model-gateway/internal/ledger"
	"github.com/runmesh/runmesh/services/model-gateway/internal/limit"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	"github.com/runmesh/runmesh/services/model-gateway/internal/record"
	"github.com/runmesh/runmesh/services/model-gateway/internal/stored"
)

// Router reaches all the models of a server. Their names are PROVIDER/MODEL or an alias.
type Router struct {
	Budgets *budget.Keeper
	Records *record.Store

	models  *config.Models
	sources map[string]source
	gates   map[string]*limit.Gate
	// breakers are those of the aliases' models. No other model has one to fall back on.
	breakers map[string]*breaker.Breaker
	ledger   *ledger.Ledger
	library  *stored.Library
	log      *slog.Logger
}

// Open sets up the built-in providers and those of the config. The caller must Close the router.
func Open(ctx context.Context, server *config.Config, js jetstream.JetStream, getenv func(string) string, log *slog.Logger) (*Router, error) {
	r := &Router{models: &server.Models, gates: map[string]*limit.Gate{}, breakers: map[string]*breaker.Breaker{}, log: log}
	var err error
	if r.sources, err = newSources(server, getenv); err != nil {
		return nil, err
	}
	if r.Records, err = record.Open(ctx, js); err != nil {
		return nil, err
	}
	files, err := filestore.Open(ctx, js)
	if err != nil {
		return nil, err
	}
	r.library = stored.New(files)
	bucket, err := js.KeyValue(ctx, topology.LedgerBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the providers' rates: %w", err)
	}
	if r.ledger, err = ledger.Open(ctx, js, log); err != nil {
		return nil, err
	}
	if r.Budgets, err = budget.NewKeeper(r.ledger, server.Budgets); err != nil {
		r.Close()
		return nil, err
	}
	for name, p := range server.Models.Providers {
		r.gates[name] = limit.NewGate(name, p.Rates, r.ledger, bucket)
	}
	for _, references := range server.Models.Aliases {
		for _, reference := range references {
			r.breakers[reference] = breaker.New(server.Models.Breaker)
		}
	}
	return r, nil
}

// Close stores the last charges. No call may be in flight.
func (r *Router) Close() {
	r.ledger.Close()
}

// Names lists the aliases, and the models that the config names, which a caller may ask for.
func (r *Router) Names(caller *gatewayv1.Caller) []string {
	names := slices.Concat(slices.Collect(maps.Keys(r.models.Aliases)), slices.Collect(maps.Keys(r.breakers)), slices.Collect(maps.Keys(r.models.Prices)))
	names = slices.DeleteFunc(names, func(name string) bool {
		targets, _ := r.resolve(name)
		return strings.Contains(name, "*") || !mayUse(caller, name) || len(targets) > 0 && len(inScope(caller, targets)) == 0
	})
	slices.Sort(names)
	return slices.Compact(names)
}

func mayUse(caller *gatewayv1.Caller, name string) bool {
	allowed := caller.GetModels()
	return len(allowed) == 0 || matchesAny(allowed, name)
}

// inScope returns the targets whose providers a caller may call.
func inScope(caller *gatewayv1.Caller, targets []target) []target {
	allowed := caller.GetProviders()
	return slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return len(allowed) > 0 && !matchesAny(allowed, t.providerName) })
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return pattern.Match(p, name) })
}

// Describe returns the models that a name stands for.
func (r *Router) Describe(name string) ([]*modelv1.Model, error) {
	targets, err := r.resolve(name)
	var models []*modelv1.Model
	for _, t := range targets {
		model := &modelv1.Model{Name: t.reference, Kind: t.kind}
		for _, capability := range config.AllCapabilities {
			if t.can[capability] {
				model.Capabilities = append(model.Capabilities, string(capability))
			}
		}
		if p := t.price; p != nil {
			model.Price = &modelv1.Price{Input: p.Input, Output: p.Output, CacheRead: p.CacheRead, CacheWrite: p.CacheWrite}
		}
		if until := t.breaker.OpenUntil(time.Now()); !until.IsZero() {
			model.OpenUntilTime = timestamppb.New(until)
		}
		models = append(models, model)
	}
	return models, err
}

// target is one model, with all that a call to it needs.
type target struct {
	source
	// reference is providerName/model.
	reference, providerName, model string

	can     provider.Capabilities
	price   *config.Price
	gate    *limit.Gate
	breaker *breaker.Breaker
}

// resolve returns the models that a name stands for, in order.
func (r *Router) resolve(name string) ([]target, error) {
	references := r.models.Aliases[name]
	switch {
	case len(references) > 0:
	case strings.Contains(name, "/"):
		references = []string{name}
	default:
		hint := "define it there"
		if len(r.models.Aliases) > 0 {
			hint = yamldoc.Hint(name, slices.Sorted(maps.Keys(r.models.Aliases)))
		}
		return nil, unknown("the model %.80q is neither PROVIDER/MODEL nor an alias in models.aliases; %s", name, hint)
	}
	targets := make([]target, len(references))
	for i, reference := range references {
		name, model, err := r.models.Split(reference)
		if err != nil {
			return nil, unknown("%v", err)
		}
		source := r.sources[name]
		targets[i] = target{
			source: source, reference: reference, providerName: name, model: model,
			can: r.models.CapabilitiesOf(reference, source.Capabilities(model)), price: r.models.PriceOf(reference),
			gate: r.gates[name], breaker: r.breakers[reference],
		}
	}
	return targets, nil
}

func unknown(format string, args ...any) error {
	err := provider.Errorf(provider.BadRequest, format, args...)
	err.Status = http.StatusNotFound
	return err
}
