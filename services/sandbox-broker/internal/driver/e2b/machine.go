package e2b

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

// machine is E2B's answer to a create or a connect.
type machine struct {
	provider *provider
	ID       string `json:"sandboxID"`
	Domain   string `json:"domain"`
	Token    string `json:"envdAccessToken"`
}

func (m *machine) path(rest string) string {
	return "/sandboxes/" + url.PathEscape(m.ID) + rest
}

func (m *machine) post(ctx context.Context, path string, body object) error {
	return m.provider.api.Do(ctx, hosted.Request{Method: http.MethodPost, Path: path, Body: body})
}

func (m *machine) Renew(ctx context.Context) error {
	return m.post(ctx, m.path("/timeout"), object{"timeout": m.provider.lease})
}

// Stop pauses without memory, so that the next start is a boot. A 409 is for one that is paused.
func (m *machine) Stop(ctx context.Context) error {
	return hosted.Ignore(m.post(ctx, m.path("/pause"), object{"memory": false}), http.StatusConflict, http.StatusNotFound)
}

func (m *machine) reboot(ctx context.Context) error {
	if err := m.Stop(ctx); err != nil {
		return err
	}
	_, err := m.provider.api.Call(ctx, hosted.Request{Method: http.MethodPost, Path: "/v2" + m.path("/connect"), Body: object{"timeout": m.provider.lease}}, m)
	return err
}

// Snapshot reboots first, because E2B's snapshots hold memory too: each sandbox made from this one
// would go on with its processes, and the secrets in their environment.
func (m *machine) Snapshot(ctx context.Context) (driver.Saved, error) {
	fresh := &machine{provider: m.provider, ID: m.ID}
	if err := fresh.reboot(ctx); err != nil {
		return driver.Saved{}, err
	}
	var made struct{ SnapshotID string }
	_, err := m.provider.api.Call(ctx, hosted.Request{Method: http.MethodPost, Path: m.path("/snapshots"), Body: object{}, Once: true}, &made)
	if err == nil && made.SnapshotID == "" {
		err = errors.New("e2b gave no id for the snapshot")
	}
	return driver.Saved{State: made.SnapshotID}, err
}
