// Package vercel is the driver for Vercel's sandboxes.
package vercel

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

type object = map[string]any

type provider struct {
	api      *hosted.API
	settings *config.Vercel
	lease    time.Duration
}

// New returns the driver for a mesh's sandboxes. It makes no call.
func New(settings *config.Vercel, mesh string, log *slog.Logger) (*hosted.Driver, error) {
	key, err := hosted.Key(config.VercelDriver, settings.APIKeyEnv)
	if err != nil {
		return nil, err
	}
	api := &hosted.API{
		Vendor: config.VercelDriver, URL: cmp.Or(settings.BaseURL, "https://api.vercel.com"),
		Header: http.Header{"Authorization": {"Bearer " + key}}, Query: url.Values{"teamId": {settings.Team}}, Key: key,
	}
	lease := hosted.Lease(settings.Hosted)
	return hosted.New(&provider{api, settings, lease}, mesh, lease, log.With("driver", config.VercelDriver)), nil
}

// nameOf is the same for each attempt, and Vercel's names are unique, so there can be no twin. It
// is a hash because a name has no dot, and at most 128 characters.
func nameOf(tags hosted.Tags) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", tags[hosted.MeshTag], tags[hosted.TenantTag], tags[hosted.NameTag]))
	return fmt.Sprintf("runmesh-%x", sum[:16])
}

func (p *provider) Check(spec driver.Spec) error {
	_, _, err := p.newSandbox(spec)
	return err
}

func (p *provider) Create(ctx context.Context, tags hosted.Tags, spec driver.Spec) (hosted.Machine, error) {
	body, secrets, err := p.newSandbox(spec)
	if err != nil {
		return nil, err
	}
	body["name"], body["tags"] = nameOf(tags), tags
	m := &machine{provider: p, began: time.Now()}
	_, err = p.api.Call(ctx, hosted.Request{Method: http.MethodPost, Path: "/v3/sandboxes", Body: body, Secrets: secrets, Once: true}, m)
	return m, err
}

func (p *provider) Resume(ctx context.Context, tags hosted.Tags, spec driver.Spec) (hosted.Machine, error) {
	policy, secrets, err := newPolicy(spec.Network)
	if err != nil {
		return nil, err
	}
	if err := p.ensureStopped(ctx, tags); err != nil {
		return nil, err
	}
	m, err := p.get(ctx, nameOf(tags), true)
	// A 410 is for a sandbox whose files have been deleted.
	if hosted.Is(err, http.StatusNotFound, http.StatusGone) {
		return nil, driver.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	if err := p.api.Do(ctx, hosted.Request{Method: http.MethodPost, Path: m.path("/network-policy"), Body: policy, Secrets: secrets}); err != nil {
		return nil, errors.Join(err, m.Stop(ctx))
	}
	return m, nil
}

// Delete takes the files first, since nothing would lead to them after a crash in between.
func (p *provider) Delete(ctx context.Context, tags hosted.Tags) error {
	if err := p.ensureStopped(ctx, tags); errors.Is(err, driver.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if err := p.prune(ctx, nameOf(tags), ""); err != nil {
		return err
	}
	request := hosted.Request{Method: http.MethodDelete, Path: "/v2/sandboxes/" + nameOf(tags), Query: url.Values{"projectId": {p.settings.Project}}}
	return hosted.Ignore(p.api.Do(ctx, request), http.StatusNotFound)
}

// ensureStopped stops the sandbox that has the tags, or returns driver.ErrNotFound.
func (p *provider) ensureStopped(ctx context.Context, tags hosted.Tags) error {
	m, err := p.get(ctx, nameOf(tags), false)
	switch {
	case hosted.Is(err, http.StatusNotFound), err == nil && !m.Sandbox.Tags.Include(tags):
		return driver.ErrNotFound
	case err != nil || m.stopped():
		return err
	}
	return m.Stop(ctx)
}

func (p *provider) get(ctx context.Context, name string, resume bool) (*machine, error) {
	m := &machine{provider: p, began: time.Now()}
	query := url.Values{"projectId": {p.settings.Project}, "resume": {strconv.FormatBool(resume)}}
	_, err := p.api.Call(ctx, hosted.Request{Method: http.MethodGet, Path: "/v2/sandboxes/" + url.PathEscape(name), Query: query}, m)
	return m, err
}

func (p *provider) List(ctx context.Context, mesh string) ([]hosted.Tags, error) {
	found, err := p.list(ctx, "/v2/sandboxes", url.Values{"tags": {hosted.MeshTag + ":" + mesh}})
	var all []hosted.Tags
	for _, sandbox := range found {
		// A fork that someone made has our tags, and another name.
		if sandbox.Name == nameOf(sandbox.Tags) {
			all = append(all, sandbox.Tags)
		}
	}
	return all, err
}

func (p *provider) Forget(ctx context.Context, state string) error {
	err := p.api.Do(ctx, hosted.Request{Method: http.MethodDelete, Path: "/v2/sandboxes/snapshots/" + url.PathEscape(state)})
	return hosted.Ignore(err, http.StatusNotFound, http.StatusGone)
}

// prune deletes, but for one, the snapshots that Vercel took at each stop of a sandbox. Its own
// keepLastSnapshots would delete those that were saved on purpose as well.
func (p *provider) prune(ctx context.Context, name, keep string) error {
	found, err := p.list(ctx, "/v2/sandboxes/snapshots", url.Values{"name": {name}})
	for _, snapshot := range found {
		if err == nil && snapshot.CreationMethod == "automatic" && snapshot.Status == "created" && snapshot.ID != keep {
			err = p.Forget(ctx, snapshot.ID)
		}
	}
	return err
}

// listed is a sandbox or a snapshot.
type listed struct {
	ID, Name, Status, CreationMethod string
	Tags                             hosted.Tags
}

func (p *provider) list(ctx context.Context, path string, query url.Values) ([]listed, error) {
	query.Set("project", p.settings.Project)
	query.Set("limit", "50")
	return hosted.Pages(func(cursor string) ([]listed, string, error) {
		if cursor != "" {
			query.Set("cursor", cursor)
		}
		var page struct {
			Sandboxes, Snapshots []listed
			Pagination           struct{ Next string }
		}
		_, err := p.api.Call(ctx, hosted.Request{Method: http.MethodGet, Path: path, Query: query}, &page)
		return slices.Concat(page.Sandboxes, page.Snapshots), page.Pagination.Next, err
	})
}
