// Package route sends a request to the model, or the list of models, that its reference names.
package route

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/model-gateway/internal/adapt"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// Router is the provider of all the models of a server. Their names are PROVIDER/MODEL or an alias.
type Router struct {
	models    *config.Models
	providers map[string]provider.Provider
	log       *slog.Logger
}

// New sets up the built-in providers and those of the config.
func New(server *config.Config, getenv func(string) string, log *slog.Logger) (*Router, error) {
	providers, err := newProviders(server, getenv)
	if err != nil {
		return nil, err
	}
	return &Router{models: &server.Models, providers: providers, log: log}, nil
}

// Request is one attempt at a model call.
type Request struct {
	Caller *gatewayv1.Caller
	// Model is PROVIDER/MODEL or an alias.
	Model  string
	Prompt *gatewayv1.Prompt
	// Counted may be nil.
	Counted *gatewayv1.Counted
}

// Audience follows a call as it goes.
type Audience interface {
	provider.Live
	// Reset says that all pieces so far are void, because their model has failed. It reports
	// whether another model may begin again.
	Reset() bool
}

// Names lists the aliases, and the models that the config names, which a caller may ask for.
func (r *Router) Names(*gatewayv1.Caller) []string { return slices.Sorted(maps.Keys(r.models.Aliases)) }

// Generate tries an alias's models in order, and moves on after a transient failure. The
// completion's message names the model that answered. There is a record even with an error.
func (r *Router) Generate(ctx context.Context, request Request, audience Audience) (*gatewayv1.Completion, *modelv1.CallRecord, error) {
	completion, err := r.generate(ctx, request, audience)
	return completion, &modelv1.CallRecord{Usage: completion.GetUsage()}, err
}

func (r *Router) generate(ctx context.Context, request Request, live provider.Live) (*gatewayv1.Completion, error) {
	references, err := r.resolve(request.Model)
	if err != nil {
		return nil, err
	}
	var failures []*provider.Error
	for i, reference := range references {
		watched := &watchedLive{Live: live}
		completion, err := r.ask(ctx, reference, request.Prompt, watched)
		if err == nil {
			return completion, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		failure := provider.AsError(err)
		failures = append(failures, failure)
		if failure.Class != provider.Transient || i == len(references)-1 {
			break
		}
		// The run will not hear of this failure if the next model answers.
		r.log.WarnContext(ctx, "an alias moves on to its next model", "alias", request.Model, "error", failure.Message)
		// Watchers would take a second answer for the rest of the first.
		if watched.spoke {
			live = muted{}
		}
	}
	return nil, join(failures)
}

// resolve returns the PROVIDER/MODEL that a name stands for, in order.
func (r *Router) resolve(name string) ([]string, error) {
	if references := r.models.Aliases[name]; len(references) > 0 {
		return references, nil
	}
	if strings.Contains(name, "/") {
		return []string{name}, nil
	}
	hint := "define it there"
	if len(r.models.Aliases) > 0 {
		hint = yamldoc.Hint(name, slices.Sorted(maps.Keys(r.models.Aliases)))
	}
	return nil, provider.Errorf(provider.BadRequest, "the model %.80q is neither PROVIDER/MODEL nor an alias in models.aliases; %s", name, hint)
}

// ask calls one model. Its errors start with the model's reference.
func (r *Router) ask(ctx context.Context, reference string, prompt *gatewayv1.Prompt, live provider.Live) (*gatewayv1.Completion, error) {
	name, model, err := r.models.Split(reference)
	if err != nil {
		return nil, provider.Errorf(provider.BadRequest, "%v", err)
	}
	can := r.providers[name].Capabilities(model)
	fitted, err := adapt.Fit(reference, can, prompt)
	if err != nil {
		return nil, err
	}
	completion, err := r.providers[name].Generate(ctx, provider.Request{Model: model, Prompt: fitted.Prompt, Can: can}, live)
	if err != nil {
		failure := *provider.AsError(err)
		failure.Message = reference + ": " + failure.Message
		return nil, &failure
	}
	fitted.Restore(completion)
	completion.Message.Model = reference
	return completion, nil
}

// join makes one failure of an attempt's several. It has the class of the first, since another
// attempt starts with that model, and the shortest wait that any provider asked for.
func join(failures []*provider.Error) *provider.Error {
	joined := *failures[0]
	for _, next := range failures[1:] {
		joined.Message += "; then " + next.Message
		if next.RetryAfter > 0 {
			joined.RetryAfter = min(next.RetryAfter, cmp.Or(joined.RetryAfter, next.RetryAfter))
		}
	}
	return &joined
}

// watchedLive notes whether a model has streamed anything.
type watchedLive struct {
	provider.Live
	spoke bool
}

func (w *watchedLive) Text(piece string) {
	w.spoke = true
	w.Live.Text(piece)
}

func (w *watchedLive) Thinking(piece string) {
	w.spoke = true
	w.Live.Thinking(piece)
}

func (w *watchedLive) ToolInput(index int, piece string) {
	w.spoke = true
	w.Live.ToolInput(index, piece)
}

type muted struct{}

func (muted) Text(string)           {}
func (muted) Thinking(string)       {}
func (muted) ToolInput(int, string) {}
