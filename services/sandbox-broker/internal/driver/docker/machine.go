package docker

import (
	"cmp"
	"context"
	"errors"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

// root is a number, since an image need not have /etc/passwd.
const root = "0:0"

var _ hosted.Limited = (*machine)(nil)

type machine struct {
	*provider
	box
	limits driver.Limits
	// tether is the container's input. The container ends when it closes.
	tether client.HijackedResponse
}

// keepScript is a container's own program. It answers each line, and lasts for as long as its input
// is open, so that the container ends with the broker.
const keepScript = "while read -r _; do echo; done"

// start attaches last, because Podman, clearing up after the previous stop, can undo an earlier attach.
func (p *provider) start(ctx context.Context, b box, limits driver.Limits) (hosted.Machine, error) {
	if _, err := p.api.ContainerStart(ctx, b.name, client.ContainerStartOptions{}); err != nil {
		return nil, p.failed("start a container", err)
	}
	m := &machine{provider: p, box: b, limits: limits}
	err := m.attach(ctx)
	if errors.Is(err, driver.ErrStopped) {
		err = errors.New("the container ended as it started; its image needs sh and this machine's architecture, and its limits must leave room for a shell")
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// attach returns once the container's shell has answered.
func (m *machine) attach(ctx context.Context) error {
	attached, err := m.api.ContainerAttach(ctx, m.name, client.ContainerAttachOptions{Stream: true, Stdin: true, Stdout: true})
	if err != nil {
		return m.unlessStopped(ctx, m.failed("attach to a container", err))
	}
	m.tether = attached.HijackedResponse
	defer context.AfterFunc(ctx, m.tether.Close)()
	// An attach to a container that has ended would wait for its next start.
	if err = m.unlessStopped(ctx, nil); err == nil {
		_, _ = m.tether.Conn.Write([]byte("\n"))
		if _, silent := m.tether.Reader.ReadByte(); silent != nil {
			err = cmp.Or(ctx.Err(), driver.ErrStopped)
		}
	}
	if err != nil {
		m.tether.Close()
	}
	return err
}

func (*machine) Renew(context.Context) error { return nil }

func (m *machine) Stop(ctx context.Context) error {
	defer m.tether.Close()
	return m.stop(ctx, m.box)
}

func (p *provider) stop(ctx context.Context, b box) error {
	_, err := p.api.ContainerStop(ctx, b.name, client.ContainerStopOptions{Timeout: new(0)})
	if errdefs.IsNotModified(err) {
		return nil
	}
	return p.failed("stop a container", unlessMissing(err))
}

// state is the zero value for a container that is gone.
func (m *machine) state(ctx context.Context) (container.State, error) {
	found, err := m.api.ContainerInspect(ctx, m.name, client.ContainerInspectOptions{})
	if err != nil || found.Container.State == nil {
		return container.State{}, m.failed("describe a container", unlessMissing(err))
	}
	return *found.Container.State, nil
}
