package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

// cpuPeriod is the microseconds over which a share of CPU is counted.
const cpuPeriod = 100_000

// capabilities are what a package manager needs to install files and to change user.
var capabilities = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"}

// ownKernel matches the runtimes whose processes are not the host's.
var ownKernel = regexp.MustCompile(`runsc|gvisor|kata`)

func unsupported(format string, args ...any) error {
	return hosted.Unsupported(config.DockerDriver, format, args...)
}

func (p *provider) Check(spec driver.Spec) error {
	switch {
	case spec.Limits.Disk > 0:
		return unsupported("sandbox.disk; leave it out")
	case spec.Desktop && spec.Image == "":
		return driver.UnsupportedError("the docker driver has no desktop image of its own; name one in sandbox.image, or use another provider")
	case spec.Network.DeniesAll():
		return nil
	case !spec.Network.AllowsAll():
		return unsupported("the hosts, subnets or headers in sandbox.network; write deny-all or allow-all")
	case p.settings.Network == "":
		return unsupported("allow-all with no network to join; name one in the server's sandboxes.docker.network")
	}
	return nil
}

// terms returns what a container must enforce, once the daemon has said that it can.
func (p *provider) terms(ctx context.Context, spec driver.Spec) (*container.HostConfig, error) {
	if err := p.Check(spec); err != nil {
		return nil, err
	}
	terms := &container.HostConfig{
		NetworkMode: "none", IpcMode: container.IPCModePrivate, Runtime: p.settings.Runtime, Init: new(true),
		CapDrop: []string{"ALL"}, CapAdd: slices.Clone(capabilities), SecurityOpt: []string{"no-new-privileges"},
		LogConfig: container.LogConfig{Type: "none"}, Resources: resources(spec.Limits),
	}
	if spec.Network.AllowsAll() {
		terms.NetworkMode = container.NetworkMode(p.settings.Network)
		if err := p.checkNetwork(ctx); err != nil {
			return nil, err
		}
	}
	if terms.Runtime == "" && spec.Limits == (driver.Limits{}) {
		return terms, nil
	}
	daemon, err := p.api.Info(ctx, client.InfoOptions{})
	if err != nil {
		return nil, p.failed("describe itself", err)
	}
	return terms, checkDaemon(daemon.Info, terms.Runtime, spec.Limits)
}

func resources(limits driver.Limits) container.Resources {
	// MemorySwap counts memory too, so that this allows no swap.
	r := container.Resources{Memory: limits.Memory, MemorySwap: limits.Memory}
	if limits.Pids > 0 {
		r.PidsLimit = new(int64(limits.Pids))
	}
	if limits.CPUs > 0 {
		r.CPUPeriod, r.CPUQuota = cpuPeriod, int64(math.Round(limits.CPUs*cpuPeriod))
	}
	return r
}

func checkDaemon(daemon system.Info, runtime string, limits driver.Limits) error {
	if _, has := daemon.Runtimes[runtime]; !has && runtime != "" {
		return driver.UnsupportedError(fmt.Sprintf("the docker daemon has no runtime %q, only %s; add it to the daemon, or correct sandboxes.docker.runtime",
			runtime, strings.Join(slices.Sorted(maps.Keys(daemon.Runtimes)), ", ")))
	}
	chosen := cmp.Or(runtime, daemon.DefaultRuntime)
	if limits.Pids > 0 && ownKernel.MatchString(chosen+" "+path.Base(daemon.Runtimes[chosen].Path)+" "+daemon.Runtimes[chosen].Type) {
		return unsupported("sandbox.pids with the runtime %s, where it would count the runtime's own threads; leave it out", chosen)
	}
	lacking := driver.Limits{}
	if !daemon.MemoryLimit {
		lacking.Memory = limits.Memory
	}
	if !daemon.PidsLimit {
		lacking.Pids = limits.Pids
	}
	if !daemon.CPUCfsQuota {
		lacking.CPUs = limits.CPUs
	}
	if keys := lacking.Keys(); len(keys) > 0 {
		return unsupported("%s, for which its daemon has no cgroup controller; give the daemon one", strings.Join(keys, " or "))
	}
	return nil
}

// checkMade refuses a container of which the daemon dropped a setting without failing.
func (p *provider) checkMade(ctx context.Context, made client.ContainerCreateResult) error {
	for _, warning := range made.Warnings {
		if strings.Contains(warning, "discarded") || strings.Contains(warning, "ignored") {
			return unsupported("a limit, since its daemon says %.200q; give the daemon that cgroup controller", warning)
		}
	}
	if p.settings.Runtime == "" {
		return nil
	}
	found, err := p.api.ContainerInspect(ctx, made.ID, client.ContainerInspectOptions{})
	if got := found.Container.HostConfig; err == nil && (got == nil || got.Runtime != p.settings.Runtime) {
		return driver.UnsupportedError("the daemon ignores sandboxes.docker.runtime, as Podman does; leave it out, and set the runtime in Podman's containers.conf")
	}
	return p.failed("describe a container", err)
}

// checkNetwork catches the host's network by its id too, which the config cannot.
func (p *provider) checkNetwork(ctx context.Context) error {
	found, err := p.api.NetworkInspect(ctx, p.settings.Network, client.NetworkInspectOptions{})
	if errdefs.IsNotFound(err) || found.Network.Driver == "host" {
		return driver.UnsupportedError(fmt.Sprintf(
			"the docker daemon has no network %q that is apart from the host's; make it with `docker network create`, or correct sandboxes.docker.network", p.settings.Network))
	}
	return p.failed("describe a network", err)
}

func digest(terms *container.HostConfig) string {
	var pids int64
	if terms.PidsLimit != nil {
		pids = *terms.PidsLimit
	}
	sum := sha256.Sum256(fmt.Appendln(nil, terms.NetworkMode, terms.Runtime, terms.CapAdd, terms.Memory, pids, terms.CPUQuota))
	return fmt.Sprintf("%x", sum[:8])
}
