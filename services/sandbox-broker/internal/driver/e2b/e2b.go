// Package e2b is the driver for E2B's sandboxes.
package e2b

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

// createdTag tells the sandbox that is in use from the twin of a request that was given up on. E2B
// has no unique names, and its own time of a sandbox changes at each resume.
const createdTag = "runmesh_created"

type object = map[string]any

type provider struct {
	api      *hosted.API
	settings *config.E2B
	// lease is in seconds.
	lease int
}

// New returns the driver for a mesh's sandboxes. It makes no call.
func New(settings *config.E2B, mesh string, log *slog.Logger) (*hosted.Driver, error) {
	key, err := hosted.Key(config.E2BDriver, settings.APIKeyEnv)
	if err != nil {
		return nil, err
	}
	api := &hosted.API{
		Vendor: config.E2BDriver, URL: cmp.Or(settings.BaseURL, "https://api.e2b.app"),
		Header: http.Header{"X-Api-Key": {key}}, Key: key,
	}
	lease := hosted.Lease(settings.Hosted)
	return hosted.New(&provider{api, settings, int(lease.Seconds())}, mesh, lease, log.With("driver", config.E2BDriver)), nil
}

func (p *provider) Check(spec driver.Spec) error {
	if keys := spec.Limits.Keys(); len(keys) > 0 {
		return hosted.Unsupported(config.E2BDriver, "%s; a sandbox has the size of its template, so name one that fits in sandbox.image", strings.Join(keys, " or "))
	}
	_, err := newFirewall(spec.Network)
	return err
}

func (p *provider) Create(ctx context.Context, tags hosted.Tags, spec driver.Spec) (hosted.Machine, error) {
	rules, err := newFirewall(spec.Network)
	if err != nil {
		return nil, err
	}
	rules.AllowPublicTraffic = new(false)
	image := cmp.Or(spec.Image, p.settings.Image, "base")
	if spec.Desktop {
		image = cmp.Or(spec.Image, p.settings.DesktopImage, "desktop")
	}
	metadata := maps.Clone(tags)
	metadata[createdTag] = time.Now().UTC().Format("2006-01-02T15:04:05.000000000Z")

	m := &machine{provider: p}
	template := cmp.Or(spec.From, image)
	_, err = p.api.Call(ctx, hosted.Request{Method: http.MethodPost, Path: "/v2/sandboxes", Once: true, Secrets: rules.secrets, Body: object{
		"templateID": template, "metadata": metadata, "network": rules,
		// A sandbox whose lease runs out keeps its files, where by default it would be deleted.
		"timeout": p.lease, "autoPause": true, "autoPauseMemory": false,
	}}, m)
	if hosted.Is(err, http.StatusNotFound) {
		return nil, fmt.Errorf("e2b has no template or snapshot %.200q; check sandbox.image and sandbox.from: %w", template, err)
	}
	return m, err
}

func (p *provider) Resume(ctx context.Context, tags hosted.Tags, spec driver.Spec) (hosted.Machine, error) {
	rules, err := newFirewall(spec.Network)
	if err != nil {
		return nil, err
	}
	found, err := p.find(ctx, tags)
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(err, driver.ErrNotFound)
	}
	slices.SortFunc(found, func(a, b listed) int { return strings.Compare(b.Metadata[createdTag], a.Metadata[createdTag]) })
	if err := p.delete(ctx, found[1:]); err != nil {
		return nil, err
	}
	m := &machine{provider: p, ID: found[0].ID}
	if err := m.reboot(ctx); hosted.Is(err, http.StatusNotFound) {
		return nil, driver.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	if err := p.api.Do(ctx, hosted.Request{Method: http.MethodPut, Path: m.path("/network"), Body: rules, Secrets: rules.secrets}); err != nil {
		return nil, errors.Join(err, m.Stop(ctx))
	}
	return m, nil
}

func (p *provider) Delete(ctx context.Context, tags hosted.Tags) error {
	found, err := p.find(ctx, tags)
	if err != nil {
		return err
	}
	return p.delete(ctx, found)
}

func (p *provider) delete(ctx context.Context, sandboxes []listed) error {
	for _, sandbox := range sandboxes {
		err := p.api.Do(ctx, hosted.Request{Method: http.MethodDelete, Path: "/sandboxes/" + url.PathEscape(sandbox.ID)})
		if hosted.Ignore(err, http.StatusNotFound) != nil {
			return err
		}
	}
	return nil
}

func (p *provider) List(ctx context.Context, mesh string) ([]hosted.Tags, error) {
	found, err := p.find(ctx, hosted.Tags{hosted.MeshTag: mesh})
	all := make([]hosted.Tags, len(found))
	for i, sandbox := range found {
		all[i] = sandbox.Metadata
	}
	return all, err
}

func (p *provider) Forget(ctx context.Context, state string) error {
	return hosted.Ignore(p.api.Do(ctx, hosted.Request{Method: http.MethodDelete, Path: "/templates/" + url.PathEscape(state)}), http.StatusNotFound)
}

type listed struct {
	ID       string `json:"sandboxID"`
	Metadata hosted.Tags
}

// find returns the sandboxes, running or paused, that have the tags.
func (p *provider) find(ctx context.Context, tags hosted.Tags) ([]listed, error) {
	filter := url.Values{}
	for key, value := range tags {
		filter.Set(key, value)
	}
	query := url.Values{"metadata": {filter.Encode()}, "state": {"running,paused"}, "limit": {"100"}}
	found, err := hosted.Pages(func(token string) (page []listed, next string, err error) {
		if token != "" {
			query.Set("nextToken", token)
		}
		header, err := p.api.Call(ctx, hosted.Request{Method: http.MethodGet, Path: "/v2/sandboxes", Query: query}, &page)
		return page, header.Get("X-Next-Token"), err
	})
	return slices.DeleteFunc(found, func(sandbox listed) bool { return !sandbox.Metadata.Include(tags) }), err
}
