// Package docker is the driver whose sandboxes are containers of a Docker or Podman daemon.
package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

const (
	// termsLabel is a digest of what the container was told to enforce.
	termsLabel = "runmesh_terms"
	// imageLabel is the id of the image below all of a sandbox's snapshots.
	imageLabel = "runmesh_image"
)

// cleanUpTime bounds the removal of what a failed call made.
const cleanUpTime = time.Minute

type provider struct {
	api      *client.Client
	settings *config.Docker
	mesh     string
}

// New returns the driver for a mesh's sandboxes. It makes no call.
func New(settings *config.Docker, mesh string, log *slog.Logger) (*hosted.Driver, error) {
	api, err := client.New(client.WithHost(cmp.Or(settings.Host, client.DefaultDockerHost)))
	if err != nil {
		return nil, fmt.Errorf("sandboxes.docker.host cannot be used: %w", err)
	}
	return hosted.New(&provider{api, settings, mesh}, mesh, 0, log.With("driver", config.DockerDriver)), nil
}

// failed says what the daemon was asked to do, and is nil if err is.
func (p *provider) failed(task string, err error) error {
	switch {
	case err == nil:
		return nil
	case client.IsErrConnectionFailed(err):
		return fmt.Errorf("no daemon answers at %s; start Docker or Podman, let the broker's user open its socket, or correct sandboxes.docker.host: %w", p.api.DaemonHost(), err)
	}
	return fmt.Errorf("docker cannot %s: %w", task, err)
}

func unlessMissing(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

func (p *provider) Create(ctx context.Context, tags hosted.Tags, spec driver.Spec) (hosted.Machine, error) {
	terms, err := p.terms(ctx, spec)
	if err != nil {
		return nil, err
	}
	from, err := p.source(ctx, tags, spec)
	if err != nil {
		return nil, err
	}
	made, err := p.make(ctx, tags, from, terms)
	if err != nil {
		return nil, err
	}
	m, err := p.start(ctx, made, spec.Limits)
	if err != nil {
		return nil, errors.Join(err, p.discard(ctx, made))
	}
	return m, nil
}

// box is a container of ours.
type box struct {
	name   string
	labels map[string]string
}

// prefix starts the name of each container of a sandbox.
func prefix(tags hosted.Tags) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", tags[hosted.MeshTag], tags[hosted.TenantTag], tags[hosted.NameTag]))
	return fmt.Sprintf("runmesh-%x-", sum[:8])
}

// make creates a container. A sandbox's later containers have names that sort later.
func (p *provider) make(ctx context.Context, tags hosted.Tags, from source, terms *container.HostConfig) (box, error) {
	b := box{fmt.Sprintf("%s%016x", prefix(tags), time.Now().UnixNano()), maps.Clone(tags)}
	b.labels[termsLabel], b.labels[imageLabel] = digest(terms), from.base
	if err := p.hold(ctx, b, from); err != nil {
		return b, err
	}
	made, err := p.api.ContainerCreate(ctx, client.ContainerCreateOptions{Name: b.name, HostConfig: terms, Config: &container.Config{
		Image: from.id, Labels: b.labels, Hostname: "sandbox", User: root, WorkingDir: "/",
		Entrypoint: []string{"sh", "-c"}, Cmd: []string{keepScript}, OpenStdin: true, StdinOnce: true,
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
	}})
	if err = p.failed("create a container", err); err == nil {
		err = p.checkMade(ctx, made)
	}
	if err != nil {
		return b, errors.Join(err, p.discard(ctx, b))
	}
	return b, nil
}

func (p *provider) Resume(ctx context.Context, tags hosted.Tags, spec driver.Spec) (hosted.Machine, error) {
	found, err := p.find(ctx, tags)
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(err, driver.ErrNotFound)
	}
	terms, err := p.terms(ctx, spec)
	if err != nil {
		return nil, err
	}
	latest := slices.MaxFunc(found, func(a, b box) int { return strings.Compare(a.name, b.name) })
	if err := p.stop(ctx, latest); err != nil {
		return nil, err
	}
	if latest.labels[termsLabel] != digest(terms) {
		if latest, err = p.move(ctx, tags, latest, terms); err != nil {
			return nil, err
		}
	}
	if err := p.remove(ctx, slices.DeleteFunc(found, func(b box) bool { return b.name == latest.name })...); err != nil {
		return nil, err
	}
	return p.start(ctx, latest, spec.Limits)
}

// move puts a container's files in a new one, since neither its network nor its runtime can change.
func (p *provider) move(ctx context.Context, tags hosted.Tags, old box, terms *container.HostConfig) (box, error) {
	from, err := p.commit(ctx, old, heldName(old))
	if err != nil {
		return box{}, err
	}
	return p.make(ctx, tags, from, terms)
}

func (p *provider) Delete(ctx context.Context, tags hosted.Tags) error {
	found, err := p.find(ctx, tags)
	if err != nil {
		return err
	}
	return p.remove(ctx, found...)
}

func (p *provider) remove(ctx context.Context, boxes ...box) error {
	for _, b := range boxes {
		// Podman's forced removal would first wait ten seconds for the container to end.
		if err := p.stop(ctx, b); err != nil {
			return err
		}
		_, err := p.api.ContainerRemove(ctx, b.name, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		if unlessMissing(err) != nil {
			return p.failed("remove a container", err)
		}
		if err := p.untag(ctx, heldName(b)); err != nil {
			return err
		}
	}
	return nil
}

// discard removes what a failed call made, even if the end of ctx is why it failed.
func (p *provider) discard(ctx context.Context, b box) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	return p.remove(ctx, b)
}

func (p *provider) List(ctx context.Context, mesh string) ([]hosted.Tags, error) {
	found, err := p.find(ctx, hosted.Tags{hosted.MeshTag: mesh})
	sandboxes := map[string]hosted.Tags{}
	for _, b := range found {
		sandboxes[prefix(b.labels)] = b.labels
	}
	return slices.Collect(maps.Values(sandboxes)), err
}

// find returns our containers, running or not, that have the tags. It checks names too, because a
// container that someone starts from a snapshot inherits its labels.
func (p *provider) find(ctx context.Context, tags hosted.Tags) ([]box, error) {
	filters := client.Filters{}
	for key, value := range tags {
		filters.Add("label", key+"="+value)
	}
	listed, err := p.api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: filters})
	var found []box
	for _, item := range listed.Items {
		for _, name := range item.Names {
			if name = strings.TrimPrefix(name, "/"); hosted.Tags(item.Labels).Include(tags) && strings.HasPrefix(name, prefix(item.Labels)) {
				found = append(found, box{name, item.Labels})
			}
		}
	}
	return found, p.failed("list containers", err)
}
