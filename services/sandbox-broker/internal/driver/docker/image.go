package docker

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

const defaultImage = "debian:stable-slim"

// The names of the images that the driver makes. Without a registry's name, Podman would add one.
const (
	snapshotPrefix = "localhost/runmesh-snapshot:"
	heldPrefix     = "localhost/runmesh-held:"
)

// source is an image to make a container from.
type source struct {
	// base is id, unless that is a commit.
	id, base string
	labels   hosted.Tags
}

func (p *provider) inspect(ctx context.Context, name string) (source, error) {
	found, err := p.api.ImageInspect(ctx, name)
	s := source{id: found.ID}
	if found.Config != nil {
		s.labels = found.Config.Labels
	}
	s.base = cmp.Or(s.labels[imageLabel], s.id)
	return s, p.failed("describe an image", err)
}

// source finds a sandbox's snapshot, or else its image, which it pulls if the daemon lacks it.
func (p *provider) source(ctx context.Context, tags hosted.Tags, spec driver.Spec) (source, error) {
	if spec.From != "" {
		found, ok, err := p.snapshot(ctx, spec.From, hosted.Tags{hosted.MeshTag: p.mesh, hosted.TenantTag: tags[hosted.TenantTag]})
		if !ok && err == nil {
			err = driver.UnsupportedError(fmt.Sprintf(
				"the docker daemon has no snapshot %.200q; one lasts only on the daemon that made it, so make it again or correct sandbox.from", spec.From))
		}
		return found, err
	}
	name := cmp.Or(spec.Image, p.settings.Image, defaultImage)
	if _, err := reference.ParseAnyReference(name); err != nil {
		return source{}, driver.UnsupportedError(fmt.Sprintf("%.200q is not the name of a Docker image; write sandbox.image like python:3.13-slim", name))
	}
	found, err := p.inspect(ctx, name)
	if errdefs.IsNotFound(err) {
		if err := p.pull(ctx, name); err != nil {
			return source{}, fmt.Errorf("docker cannot pull %q; check sandbox.image, and pull an image that needs a login with `docker pull`: %w", name, err)
		}
		found, err = p.inspect(ctx, name)
	}
	if _, saved := found.labels[hosted.TenantTag]; saved {
		return source{}, driver.UnsupportedError(fmt.Sprintf("the image %q holds a sandbox's files, which only sandbox.from can start from", name))
	}
	return found, err
}

func (p *provider) pull(ctx context.Context, name string) error {
	progress, err := p.api.ImagePull(ctx, name, client.ImagePullOptions{})
	if err != nil {
		return err
	}
	defer progress.Close()
	return progress.Wait(ctx)
}

// snapshot finds the image of a State, if it has the owner's labels.
func (p *provider) snapshot(ctx context.Context, state string, owner hosted.Tags) (found source, ok bool, err error) {
	if _, err := reference.Parse(state); err != nil || !strings.HasPrefix(state, snapshotPrefix) {
		return source{}, false, nil
	}
	found, err = p.inspect(ctx, state)
	return found, err == nil && found.labels.Include(owner), unlessMissing(err)
}

func (p *provider) commit(ctx context.Context, b box, name string) (source, error) {
	// Podman wants a config, though an empty one.
	if _, err := p.api.ContainerCommit(ctx, b.name, client.ContainerCommitOptions{Reference: name, Config: &container.Config{}}); err != nil {
		return source{}, p.failed("commit a container", err)
	}
	return p.inspect(ctx, name)
}

func (m *machine) Snapshot(ctx context.Context) (driver.Saved, error) {
	if err := m.Stop(ctx); err != nil {
		return driver.Saved{}, err
	}
	state := snapshotPrefix + strings.ToLower(rand.Text())
	made, err := m.commit(ctx, m.box, state)
	return driver.Saved{State: state, Image: made.base}, err
}

func (p *provider) Forget(ctx context.Context, state string) error {
	if _, ok, err := p.snapshot(ctx, state, hosted.Tags{hosted.MeshTag: p.mesh}); !ok {
		return err
	}
	return p.untag(ctx, state)
}

func heldName(b box) string {
	return heldPrefix + b.name
}

// hold gives a commit one more name for each container that is made from it. A daemon keeps the last
// name of an image in use, and deletes an image with its last name, so the commit can be forgotten
// at any time and goes with its last user.
func (p *provider) hold(ctx context.Context, b box, from source) error {
	if from.id == from.base {
		return nil
	}
	_, err := p.api.ImageTag(ctx, client.ImageTagOptions{Source: from.id, Target: heldName(b)})
	return p.failed("name an image", err)
}

// untag never forces, which makes Podman remove the image's containers.
func (p *provider) untag(ctx context.Context, name string) error {
	_, err := p.api.ImageRemove(ctx, name, client.ImageRemoveOptions{PruneChildren: true})
	return p.failed("remove an image", unlessMissing(err))
}
