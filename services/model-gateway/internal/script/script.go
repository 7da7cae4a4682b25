// Package script plays models' turns from a file, for tests and demos that need no provider.
package script

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

type player struct {
	path string

	mu     sync.Mutex
	text   string
	models models
}

// New returns the provider of a file, or every mistake in the file.
func New(path string) (provider.Provider, error) {
	p := &player{path: path}
	if _, err := p.load(); err != nil {
		return nil, err
	}
	return p, nil
}

// load returns the script as the file now has it. It compares the text, because a file's time is
// too coarse to show an edit that follows another closely.
func (p *player) load() (models, error) {
	text, err := plaintext.Read(p.path, fileLimit)
	if err != nil {
		return nil, fmt.Errorf("cannot read the file of a script provider: %w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.models == nil || text != p.text {
		script, err := parse(p.path, text)
		if err != nil {
			return nil, err
		}
		p.text, p.models = text, script
	}
	return p.models, nil
}

// Generate keeps no state: the prompt says which turn is due, so a call can be repeated at will.
func (p *player) Generate(ctx context.Context, request provider.Request, live provider.Live) (*gatewayv1.Completion, error) {
	script, err := p.load()
	if err != nil {
		return nil, err
	}
	turns, known := script[request.Model]
	due := request.Turn()
	switch {
	case !known:
		return nil, provider.Errorf(provider.BadRequest, "%s has no model %.80q; %s",
			p.path, request.Model, yamldoc.Hint(request.Model, slices.Sorted(maps.Keys(script))))
	case due >= len(turns):
		return nil, provider.Errorf(provider.BadRequest, "%s has no turn %d for %q; add one, or end the last turn without calls",
			p.path, due+1, request.Model)
	}
	lines, err := turns[due].render(request.Prompt)
	if err != nil {
		return nil, provider.Errorf(provider.BadRequest, "%s:%v", p.path, err)
	}
	return lines.play(ctx, request, live)
}

// Capabilities are all that there are, so that a script can stand in for any model.
func (*player) Capabilities(string) provider.Capabilities {
	can := provider.Capabilities{}
	for _, capability := range config.AllCapabilities {
		can[capability] = true
	}
	return can
}
