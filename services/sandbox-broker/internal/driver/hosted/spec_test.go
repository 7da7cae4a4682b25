package hosted_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
)

var (
	someID = driver.ID{Tenant: "acme", Name: "run"}
	bearer = map[string]string{"Authorization": "Bearer hunter2"}
)

func allow(hosts ...string) *driver.Network {
	network := &driver.Network{}
	for _, host := range hosts {
		network.Allow = append(network.Allow, driver.HostRule{Host: host})
	}
	return network
}

// policies have what each vendor is sent, or a part of the refusal.
var policies = map[string]struct {
	network     *driver.Network
	e2b, vercel string
}{
	"none":      {nil, `{"denyOut": ["0.0.0.0/0"]}`, `{"mode": "deny-all"}`},
	"deny-all":  {&driver.Network{DenySubnets: []string{"192.0.2.0/24"}}, `{"denyOut": ["0.0.0.0/0"]}`, `{"mode": "deny-all"}`},
	"allow-all": {allow("*"), `{}`, `{"mode": "allow-all"}`},
	"names and an address": {
		allow("A.example", "*.b.example", "192.0.2.1"),
		`{"allowOut": ["*.b.example", "a.example", "192.0.2.1/32"], "denyOut": ["0.0.0.0/0"]}`,
		`{"allow": {"*.b.example": [], "a.example": []}, "subnets": {"allow": ["192.0.2.1/32"]}}`,
	},
	"headers": {
		&driver.Network{Allow: []driver.HostRule{{Host: "a.example", Headers: bearer}}},
		`{"allowOut": ["a.example"], "denyOut": ["0.0.0.0/0"], "rules": {"a.example": [{"transform": {"headers": {"Authorization": "Bearer hunter2"}}}]}}`,
		`{"allow": {"a.example": [{"transform": [{"headers": {"Authorization": "Bearer hunter2"}}]}]}, "subnets": {}}`,
	},
	"all but a range": {
		&driver.Network{Allow: allow("*").Allow, DenySubnets: []string{"192.0.2.7/24"}},
		`{"denyOut": ["192.0.2.0/24"]}`, `{"allow": {"*": []}, "subnets": {"deny": ["192.0.2.0/24"]}}`,
	},
	"a name and a denied range": {
		&driver.Network{Allow: allow("a.example").Allow, DenySubnets: []string{"192.0.2.0/24"}},
		"subnets.deny beside allowed names", `{"allow": {"a.example": []}, "subnets": {"deny": ["192.0.2.0/24"]}}`,
	},
	"a denied range within an allowed one": {
		&driver.Network{AllowSubnets: []string{"192.0.2.0/24"}, DenySubnets: []string{"192.0.2.0/28"}},
		"within the allowed 192.0.2.0/24", `{"allow": {}, "subnets": {"allow": ["192.0.2.0/24"], "deny": ["192.0.2.0/28"]}}`,
	},
	"a port":   {allow("a.example:8443"), "the port in", "the port in"},
	"no range": {&driver.Network{AllowSubnets: []string{"a.example"}}, "is not a range", "is not a range"},
	"headers for every host": {
		&driver.Network{Allow: []driver.HostRule{{Host: "*", Headers: bearer}}}, "give them to a name", "give them to a name",
	},
	"headers for an address": {
		&driver.Network{Allow: []driver.HostRule{{Host: "192.0.2.1", Headers: bearer}}}, "give them to a name", "give them to a name",
	},
	"headers for a wildcard but not a name below it": {
		&driver.Network{Allow: []driver.HostRule{{Host: "*.example", Headers: bearer}, {Host: "a.example"}}}, "stay away from", "stay away from",
	},
}

func (r rig) refuses(t *testing.T, spec driver.Spec, why string) {
	t.Helper()
	_, created := r.Create(t.Context(), someID, spec)
	_, connected := r.Connect(t.Context(), someID, spec)
	for _, err := range []error{created, connected} {
		require.ErrorAs(t, err, new(driver.UnsupportedError))
		assert.ErrorContains(t, err, why)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	assert.Empty(t, r.server.Machines())
}

func TestAPolicyIsMappedAtEachStartOrRefused(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		for name, policy := range policies {
			t.Run(name, func(t *testing.T) {
				spec, want := driver.Spec{Network: policy.network}, map[string]string{"e2b": policy.e2b, "vercel": policy.vercel}[r.name]
				if want[0] != '{' {
					r.refuses(t, spec, want)
					return
				}
				box := drivertest.StartWith(t, r, spec)
				first := r.network(t)
				if r.name == "e2b" {
					assert.Equal(t, false, first["allowPublicTraffic"])
					delete(first, "allowPublicTraffic")
				}
				assert.Equal(t, parse(t, want), first)

				box.Spec.Network = allow("other.example")
				box.Restart()
				assert.Contains(t, string(r.server.Machines()[0].Network), "other.example")
				box.Spec = spec
				box.Restart()
				assert.Equal(t, parse(t, want), r.network(t))
			})
		}
	})
}

func TestE2BRefusesEveryLimit(t *testing.T) {
	r := e2bVendor.rig(t)
	for key, limits := range map[string]driver.Limits{"memory": {Memory: 1 << 30}, "cpus": {CPUs: 1}, "pids": {Pids: 9}, "disk": {Disk: 1 << 30}} {
		r.refuses(t, driver.Spec{Limits: limits}, "sandbox."+key)
	}
}

func TestVercelTakesOnlyTheSizesThatItHas(t *testing.T) {
	r := vercelVendor.rig(t)
	for why, limits := range map[string]driver.Limits{
		"sandbox.pids": {Pids: 9}, "sandbox.disk": {Disk: 1 << 30}, "this sandbox.cpus;": {CPUs: 3},
		"this sandbox.memory;": {Memory: 1 << 30}, "sandbox.memory and sandbox.cpus": {CPUs: 2, Memory: 2 << 30},
	} {
		r.refuses(t, driver.Spec{Limits: limits}, why)
	}
	r.refuses(t, driver.Spec{Desktop: true}, "sandbox.desktop")
	for i, size := range []struct {
		driver.Limits
		cpus int
	}{{driver.Limits{CPUs: 1}, 1}, {driver.Limits{Memory: 8 << 30}, 4}, {driver.Limits{CPUs: 6, Memory: 12 << 30}, 6}} {
		drivertest.StartWith(t, r, driver.Spec{Limits: size.Limits})
		assert.Equal(t, size.cpus, r.server.Machines()[i].CPUs)
	}
}

func TestTheImageIsTheSandboxsOrTheDefault(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		specs, want := []driver.Spec{{Image: "custom"}, {Image: "custom", Desktop: true}, {}}, []string{"custom", "custom", ""}
		if r.name == "e2b" {
			specs, want = append(specs, driver.Spec{Desktop: true}), []string{"custom", "custom", "base", "desktop"}
			_, err := r.Create(t.Context(), someID, driver.Spec{Image: "nosuch"})
			assert.ErrorContains(t, err, `no template or snapshot "nosuch"`)
		}
		for i, spec := range specs {
			drivertest.StartWith(t, r, spec)
			assert.Equal(t, want[i], r.server.Machines()[i].Image)
		}
	})
}
