package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

// root is a number, since an image need not have /etc/passwd.
const root = "0:0"

// pollEvery is how often the daemon is asked for a state that it has no way to wait for.
const pollEvery = 5 * time.Millisecond

type machine struct {
	*provider
	box
	limits driver.Limits
	// tether is the container's input. The container ends when it closes.
	tether client.HijackedResponse
}

func (p *provider) start(ctx context.Context, b box, limits driver.Limits) (hosted.Machine, error) {
	attached, err := p.api.ContainerAttach(ctx, b.name, client.ContainerAttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		return nil, p.failed("attach to a container", err)
	}
	m := &machine{p, b, limits, attached.HijackedResponse}
	defer context.AfterFunc(ctx, m.tether.Close)()
	_, err = p.api.ContainerStart(ctx, b.name, client.ContainerStartOptions{})
	if err = p.failed("start a container", err); err == nil {
		err = m.awaitShell()
	}
	if err != nil {
		m.tether.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return m, nil
}

// awaitShell reads the line that the container's shell starts with, or why there is none.
func (m *machine) awaitShell() error {
	var said complaint
	if _, err := stdcopy.StdCopy(new(firstLine), &said, m.tether.Reader); errors.Is(err, errLineEnded) {
		return nil
	}
	return fmt.Errorf("the container ended as it started, with %q; its image needs sh, and its limits must leave room for that", said)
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

