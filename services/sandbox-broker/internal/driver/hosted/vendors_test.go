package hosted_test

import (
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/e2b"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted/standin"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/vercel"
)

// clientsVariable is set by make test-hosted, under which no test is skipped.
const clientsVariable = "HOSTED_CLIENTS"

// vendor is a driver, its stand-in, and the routes of that which tests make fail.
type vendor struct {
	name                               string
	serve                              func(testing.TB) *standin.Server
	open                               func(settings config.Hosted, mesh string) (*hosted.Driver, error)
	create, list, start, renew, policy string
}

var (
	e2bVendor = vendor{
		name: "e2b", serve: standin.E2B,
		open: func(settings config.Hosted, mesh string) (*hosted.Driver, error) {
			return e2b.New(&config.E2B{Hosted: settings, SandboxURL: settings.BaseURL}, mesh, slog.Default())
		},
		create: "POST /v2/sandboxes", list: "GET /v2/sandboxes", start: "POST /process.Process/Start", renew: "POST /sandboxes/{id}/timeout",
		policy: "PUT /sandboxes/{id}/network",
	}
	vercelVendor = vendor{
		name: "vercel", serve: standin.Vercel,
		open: func(settings config.Hosted, mesh string) (*hosted.Driver, error) {
			return vercel.New(&config.Vercel{Hosted: settings, Team: standin.Team, Project: standin.Project}, mesh, slog.Default())
		},
		create: "POST /v3/sandboxes", list: "GET /v2/sandboxes",
		start: "POST /v2/sandboxes/sessions/{session}/cmd", renew: "POST /v2/sandboxes/sessions/{session}/extend-timeout",
		policy: "POST /v2/sandboxes/sessions/{session}/network-policy",
	}
)

func (v vendor) driver(t *testing.T, settings config.Hosted, mesh string) *hosted.Driver {
	t.Helper()
	t.Setenv("VENDOR_KEY", standin.Key)
	settings.APIKeyEnv = "VENDOR_KEY"
	d, err := v.open(settings, mesh)
	require.NoError(t, err)
	return d
}

// rig is a driver and the stand-in that it calls.
type rig struct {
	vendor
	*hosted.Driver
	server *standin.Server
}

func (v vendor) rig(t *testing.T) rig {
	server := v.serve(t)
	return rig{v, v.driver(t, config.Hosted{BaseURL: server.URL}, "ours"), server}
}

// network returns the policy of the only sandbox.
func (r rig) network(t *testing.T) map[string]any {
	t.Helper()
	machines := r.server.Machines()
	require.Len(t, machines, 1)
	return parse(t, string(machines[0].Network))
}

func parse(t *testing.T, text string) (value map[string]any) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return value
}

func eachVendor(t *testing.T, test func(*testing.T, rig)) {
	for _, v := range []vendor{e2bVendor, vercelVendor} {
		t.Run(v.name, func(t *testing.T) { test(t, v.rig(t)) })
	}
}

// TestConformance has each of the shells that an image may have as sh.
func TestConformance(t *testing.T) {
	for _, setting := range []struct {
		vendor
		shell, image string
	}{
		{e2bVendor, "sh", ""},
		{vercelVendor, "bash", `ln -s "$(command -v bash)" /usr/local/bin/sh`},
		{e2bVendor, "busybox", "busybox --install -s /usr/local/bin"},
	} {
		t.Run(setting.name+" with "+setting.shell, func(t *testing.T) {
			if _, err := exec.LookPath(setting.shell); err != nil {
				require.Empty(t, os.Getenv(clientsVariable), "install %s", setting.shell)
				t.Skip(err)
			}
			url := standin.Shared(t, func(t testing.TB) *standin.Server {
				server := setting.serve(t)
				server.Image = setting.image
				return server
			})
			drivertest.Run(t, func(dir string) driver.Driver { return setting.driver(t, config.Hosted{BaseURL: url}, dir) })
		})
	}
}
