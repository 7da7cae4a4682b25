package standin

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var vercelName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)

type vercel struct{ *Server }

// Vercel serves Vercel's API.
func Vercel(t testing.TB) *Server {
	s := vercel{newServer(t, func(_ *http.Request, refused *refusal) object {
		return object{"error": object{"code": refused.code, "message": refused.message}}
	})}
	const session = "POST /v2/sandboxes/sessions/{session}"
	for route, handle := range map[string]handler{
		"POST /v3/sandboxes":                  s.createSandbox,
		"GET /v2/sandboxes":                   s.list,
		"GET /v2/sandboxes/{name}":            s.named(s.get),
		"DELETE /v2/sandboxes/{name}":         s.named(func(m *Machine, _ *http.Request) any { s.delete(m); return describeVercel(m) }),
		"GET /v2/sandboxes/snapshots":         s.listSnapshots,
		"DELETE /v2/sandboxes/snapshots/{id}": s.deleteSnapshot,
		session + "/stop":                     s.inSession(s.stopSession),
		session + "/snapshot":                 s.inSession(s.takeSnapshot),
		session + "/extend-timeout":           s.inSession(extendTimeout),
		session + "/network-policy":           s.inSession(setPolicy),
		session + "/cmd":                      s.inSession(runCommand),
		session + "/cmd/{id}/stdin":           s.inSession(writeStdin),
		session + "/cmd/{id}/kill":            s.inSession(killCommand),
	} {
		s.handle(route, func(w http.ResponseWriter, r *http.Request) any {
			if r.Header.Get("Authorization") != "Bearer "+Key || r.URL.Query().Get("teamId") != Team {
				return &refusal{http.StatusForbidden, "forbidden", "Not authorized"}
			}
			return handle(w, r)
		})
	}
	return s.Server
}

func (s vercel) named(handle func(*Machine, *http.Request) any) handler {
	return func(_ http.ResponseWriter, r *http.Request) any {
		if m := s.machine(r.PathValue("name")); m != nil && r.URL.Query().Get("projectId") == Project {
			return handle(m, r)
		}
		return missing("sandbox")
	}
}

func describeVercel(m *Machine) object {
	status, at := map[bool]string{true: "running", false: "stopped"}[m.Running], m.booted.UnixMilli()
	sandbox := object{"name": m.ID, "persistent": m.keep, "createdAt": at, "updatedAt": at, "currentSessionId": m.session, "status": status, "tags": m.Tags}
	if m.current != nil {
		sandbox["currentSnapshotId"] = m.current.id
	}
	return object{"sandbox": sandbox, "routes": []object{}, "session": object{
		"id": m.session, "status": status, "vcpus": m.CPUs, "memory": m.CPUs * 2048, "region": "iad1", "cwd": "/",
		"timeout": m.Deadline.Sub(m.booted).Milliseconds(), "requestedAt": at, "createdAt": at, "updatedAt": at,
	}}
}

func (s vercel) createSandbox(_ http.ResponseWriter, r *http.Request) any {
	body := struct {
		ProjectID, Name, Image      string
		Timeout, SnapshotExpiration uint32
		Persistent                  bool
		Ports                       []uint16
		Resources                   struct{ VCPUs int }
		Source                      *struct{ Type, SnapshotID string }
		NetworkPolicy               json.RawMessage
		Tags                        map[string]string
	}{Name: newID(), Timeout: 300_000, Persistent: true, NetworkPolicy: json.RawMessage(`{"mode": "allow-all"}`), Tags: map[string]string{}}
	err := decode(r.Body, &body)
	image, cpus := body.Image, cmp.Or(body.Resources.VCPUs, 2)
	switch {
	case err != nil, !vercelName.MatchString(body.Name), len(body.Tags) > 5, cpus != 1 && cpus%2 != 0, !validPolicy(body.NetworkPolicy):
		return invalid("invalid body: %v", err)
	case body.Source != nil && image != "":
		return invalid("image and source exclude each other")
	case body.ProjectID != Project:
		return missing("project")
	case s.machine(body.Name) != nil:
		return &refusal{http.StatusConflict, "conflict", "the name is taken"}
	}
	m := &Machine{ID: body.Name, Image: image, Tags: body.Tags, Network: body.NetworkPolicy, CPUs: cpus, keep: body.Persistent}
	if body.Source != nil {
		if m.current = s.snapshot(body.Source.SnapshotID); m.current == nil || body.Source.Type != "snapshot" {
			return errNoSnapshot
		}
	}
	s.create(m, m.current, time.Duration(body.Timeout)*time.Millisecond)
	m.lifetime = m.Deadline.Sub(m.booted)
	return describeVercel(m)
}

var errNoSnapshot = &refusal{http.StatusGone, "snapshot_not_found", "Snapshot not found"}

func (s vercel) get(m *Machine, r *http.Request) any {
	if r.URL.Query().Get("resume") == "true" && !m.Running {
		if m.current != nil && m.current.deleted {
			return errNoSnapshot
		}
		s.boot(m, s.native.Connect, m.lifetime)
	}
	return describeVercel(m)
}

func (s vercel) list(_ http.ResponseWriter, r *http.Request) any {
	if len(r.URL.Query()["tags"]) > 1 {
		return invalid("only one tag can be filtered by")
	}
	key, value, _ := strings.Cut(r.URL.Query().Get("tags"), ":")
	var all []object
	for _, m := range s.machines {
		if s.careless || m.Tags[key] == value {
			all = append(all, describeVercel(m)["sandbox"].(object))
		}
	}
	return vercelPage(r, "sandboxes", all)
}

func (s vercel) listSnapshots(_ http.ResponseWriter, r *http.Request) any {
	var all []object
	for _, saved := range s.snapshots {
		if slices.Contains([]string{"", saved.machine}, r.URL.Query().Get("name")) {
			all = append(all, saved.describe())
		}
	}
	return vercelPage(r, "snapshots", all)
}

func vercelPage(r *http.Request, key string, all []object) any {
	query := r.URL.Query()
	if query.Get("project") != Project {
		return missing("project")
	}
	items, next, refused := page(all, query.Get("cursor"), query.Get("limit"), 50)
	if refused != nil {
		return refused
	}
	pagination := object{"count": len(items), "next": nil}
	if next != "" {
		pagination["next"] = next
	}
	return object{key: items, "pagination": pagination}
}

func (s vercel) deleteSnapshot(_ http.ResponseWriter, r *http.Request) any {
	saved := s.snapshot(r.PathValue("id"))
	if saved == nil {
		return missing("snapshot")
	}
	saved.deleted = true
	return object{"snapshot": saved.describe()}
}

func (s *snapshot) describe() object {
	return object{
		"id": s.id, "status": map[bool]string{true: "deleted", false: "created"}[s.deleted], "creationMethod": s.method,
		"sizeBytes": len(s.archive), "sourceSessionId": s.machine, "region": "iad1", "createdAt": 0, "updatedAt": 0,
	}
}
