package vercel

import (
	"cmp"
	"math"
	"strings"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

const memoryPerCPU = 2 << 30

// newSandbox returns the request for a sandbox with no name, and the secrets in it.
func (p *provider) newSandbox(spec driver.Spec) (object, []string, error) {
	policy, secrets, err := newPolicy(spec.Network)
	if err != nil {
		return nil, nil, err
	}
	body := object{
		"projectId": p.settings.Project, "networkPolicy": policy, "timeout": p.lease.Milliseconds(),
		// A run may wait for longer than the snapshot of its stopped sandbox lasts by default.
		"persistent": true, "snapshotExpiration": 0,
	}
	if cpus, err := size(spec.Limits); err != nil {
		return nil, nil, err
	} else if cpus > 0 {
		body["resources"] = object{"vcpus": cpus}
	}
	switch image := cmp.Or(spec.Image, p.settings.Image); {
	case spec.From != "":
		body["source"] = object{"type": "snapshot", "snapshotId": spec.From}
	case spec.Desktop && spec.Image == "":
		return nil, nil, driver.UnsupportedError("Vercel has no image for sandbox.desktop; name one of your own in sandbox.image, or use another provider")
	case image != "":
		body["image"] = image
	}
	return body, secrets, nil
}

// size returns the CPUs of the machine that has exactly the limits, or 0 for Vercel's default.
func size(limits driver.Limits) (float64, error) {
	if keys := (driver.Limits{Pids: limits.Pids, Disk: limits.Disk}).Keys(); len(keys) > 0 {
		return 0, hosted.Unsupported(config.VercelDriver, "%s; leave it out", keys[0])
	}
	cpus := cmp.Or(limits.CPUs, float64(limits.Memory)/memoryPerCPU)
	if cpus != 1 && math.Mod(cpus, 2) != 0 || limits.Memory > 0 && float64(limits.Memory) != cpus*memoryPerCPU {
		return 0, hosted.Unsupported(config.VercelDriver, "this %s; ask for 1 or an even number of CPUs, with 2GiB for each", strings.Join(limits.Keys(), " and "))
	}
	return cpus, nil
}

// newPolicy returns Vercel's form of a policy, and the secrets in it.
func newPolicy(network *driver.Network) (object, []string, error) {
	switch {
	case network.DeniesAll():
		return object{"mode": "deny-all"}, nil, nil
	case network.AllowsAll():
		return object{"mode": "allow-all"}, nil, nil
	}
	policy, err := hosted.NewPolicy(config.VercelDriver, network)
	if err != nil {
		return nil, nil, err
	}
	allow, subnets := object{}, object{}
	if policy.Open {
		allow["*"] = []object{}
	}
	for name, headers := range policy.Names {
		allow[name] = []object{}
		if len(headers) > 0 {
			allow[name] = []object{{"transform": []object{{"headers": headers}}}}
		}
	}
	if len(policy.Allow) > 0 {
		subnets["allow"] = policy.Allow
	}
	if len(policy.Deny) > 0 {
		subnets["deny"] = policy.Deny
	}
	return object{"allow": allow, "subnets": subnets}, policy.Secrets(), nil
}
