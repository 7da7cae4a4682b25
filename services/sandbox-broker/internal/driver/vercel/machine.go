package vercel

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

const pollInterval = 250 * time.Millisecond

// machine is a sandbox and its latest session, which lasts from a start to a stop.
type machine struct {
	provider *provider
	// began is no later than the start of the session.
	began   time.Time
	Sandbox struct {
		Name, CurrentSnapshotID string
		Tags                    hosted.Tags
	}
	Session struct {
		ID, Status string
		// Timeout is the session's whole length, in milliseconds.
		Timeout int64
	}
}

func (m *machine) path(rest string) string {
	return "/v2/sandboxes/sessions/" + url.PathEscape(m.Session.ID) + rest
}

func (m *machine) stopped() bool {
	return slices.Contains([]string{"stopped", "failed", "aborted"}, m.Session.Status)
}

// Renew asks for only what has been used, because Vercel adds it to the session's length. The least
// that it takes is a second.
func (m *machine) Renew(ctx context.Context) error {
	missing := (time.Since(m.began) + m.provider.lease).Milliseconds() - m.Session.Timeout
	if missing < 1000 {
		return nil
	}
	var longer machine
	_, err := m.provider.api.Call(ctx, hosted.Request{Method: http.MethodPost, Path: m.path("/extend-timeout"), Body: object{"duration": missing}}, &longer)
	if err == nil {
		m.Session.Timeout = longer.Session.Timeout
	}
	return err
}

// Stop returns once Vercel has stored the files. A 422 is for a session that is stopping already.
func (m *machine) Stop(ctx context.Context) error {
	err := m.provider.api.Do(ctx, hosted.Request{Method: http.MethodPost, Path: m.path("/stop")})
	if hosted.Ignore(err, http.StatusNotFound, http.StatusGone, http.StatusUnprocessableEntity) != nil {
		return err
	}
	for {
		now, err := m.provider.get(ctx, m.Sandbox.Name, false)
		switch {
		case err != nil || now.Session.ID != m.Session.ID:
			return hosted.Ignore(err, http.StatusNotFound)
		case now.stopped() && now.Sandbox.CurrentSnapshotID == "":
			return nil
		case now.stopped():
			return m.provider.prune(ctx, m.Sandbox.Name, now.Sandbox.CurrentSnapshotID)
		}
		if err := hosted.Wait(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// Snapshot ends the session, and Vercel would start the next from the snapshot. One more start and
// stop gives the sandbox files of its own, so that it outlives the snapshot's deletion.
func (m *machine) Snapshot(ctx context.Context) (driver.Saved, error) {
	var made struct {
		Snapshot struct {
			ID, Status string
			SizeBytes  int64
		}
	}
	request := hosted.Request{Method: http.MethodPost, Path: m.path("/snapshot"), Body: object{"expiration": 0}, Once: true}
	if _, err := m.provider.api.Call(ctx, request, &made); err != nil {
		return driver.Saved{}, err
	}
	if made.Snapshot.Status != "created" {
		return driver.Saved{}, errors.New("vercel failed to take the snapshot")
	}
	next, err := m.provider.get(ctx, m.Sandbox.Name, true)
	if err == nil {
		err = next.Stop(ctx)
	}
	return driver.Saved{State: made.Snapshot.ID, Size: made.Snapshot.SizeBytes}, err
}
