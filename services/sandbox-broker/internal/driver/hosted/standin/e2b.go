package standin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

const envdVersion = "0.6.4"

type e2b struct{ *Server }

// E2B serves both E2B's API and the agent in each sandbox. It has the templates base, desktop and custom.
func E2B(t testing.TB) *Server {
	s := e2b{newServer(t, func(r *http.Request, refused *refusal) object {
		if strings.HasPrefix(r.URL.Path, "/process.") {
			return object{"code": refused.code, "message": refused.message}
		}
		return object{"code": refused.status, "message": refused.message}
	})}
	for route, handle := range map[string]handler{
		"POST /v2/sandboxes":              s.createSandbox,
		"GET /v2/sandboxes":               s.list,
		"POST /v2/sandboxes/{id}/connect": s.with(s.connect, false),
		"DELETE /sandboxes/{id}":          s.with(func(m *Machine, _ *http.Request) any { s.delete(m); return nil }, false),
		"POST /sandboxes/{id}/pause":      s.with(s.pause, false),
		"POST /sandboxes/{id}/timeout":    s.with(s.setTimeout, true),
		"PUT /sandboxes/{id}/network":     s.with(s.setNetwork, true),
		"POST /sandboxes/{id}/snapshots":  s.with(s.takeSnapshot, true),
		"DELETE /templates/{id}":          s.deleteTemplate,
	} {
		s.handle(route, func(w http.ResponseWriter, r *http.Request) any {
			if r.Header.Get("X-API-Key") != Key {
				return &refusal{http.StatusUnauthorized, "", "Invalid API key"}
			}
			return handle(w, r)
		})
	}
	s.serveEnvd()
	return s.Server
}

func (s e2b) with(handle func(*Machine, *http.Request) any, running bool) handler {
	return func(_ http.ResponseWriter, r *http.Request) any {
		if m := s.machine(r.PathValue("id")); m != nil && (m.Running || !running) {
			return handle(m, r)
		}
		return missing("sandbox")
	}
}

func describeE2B(m *Machine) object {
	return object{"templateID": m.Image, "sandboxID": m.ID, "clientID": "standin", "envdVersion": envdVersion, "envdAccessToken": m.files.Name}
}

func (s e2b) createSandbox(_ http.ResponseWriter, r *http.Request) any {
	body := struct {
		TemplateID                 string
		Timeout                    uint32
		AutoPause, AutoPauseMemory bool
		Metadata, EnvVars          map[string]string
		Network                    json.RawMessage
	}{Timeout: 300, AutoPauseMemory: true, Network: json.RawMessage("{}")}
	if err := decode(r.Body, &body); err != nil || body.TemplateID == "" {
		return invalid("invalid body: %v", err)
	}
	if refused := checkE2BNetwork(body.Network, true); refused != nil {
		return refused
	}
	from := s.snapshot(strings.TrimSuffix(body.TemplateID, ":default"))
	if from == nil && !slices.Contains([]string{"base", "desktop", "custom"}, body.TemplateID) {
		return missing("template")
	}
	m := &Machine{ID: newID(), Image: body.TemplateID, Tags: body.Metadata, Network: body.Network, keep: body.AutoPause}
	s.create(m, from, time.Duration(body.Timeout)*time.Second)
	return created{describeE2B(m)}
}

func checkE2BNetwork(text []byte, creating bool) *refusal {
	var network struct {
		AllowOut, DenyOut  []string
		AllowPublicTraffic *bool
		Rules              map[string][]struct {
			Transform struct{ Headers map[string]string }
		}
	}
	if err := decode(bytes.NewReader(text), &network); err != nil || !creating && network.AllowPublicTraffic != nil || network.Rules["*"] != nil {
		return invalid("invalid network: %v", err)
	}
	isName := func(entry string) bool {
		_, notRange := netip.ParsePrefix(entry)
		_, notAddress := netip.ParseAddr(entry)
		return notRange != nil && notAddress != nil
	}
	if slices.ContainsFunc(network.DenyOut, isName) {
		return invalid("denyOut takes no domain")
	}
	if slices.ContainsFunc(network.AllowOut, isName) && !slices.Contains(network.DenyOut, "0.0.0.0/0") {
		return invalid("with a domain in allowOut, denyOut must have all traffic")
	}
	return nil
}

func (s e2b) list(w http.ResponseWriter, r *http.Request) any {
	query := r.URL.Query()
	filter, err := url.ParseQuery(query.Get("metadata"))
	states := strings.Split(cmp.Or(query.Get("state"), "running,paused"), ",")
	if err != nil || slices.ContainsFunc(states, func(state string) bool { return state != "running" && state != "paused" }) {
		return invalid("invalid query")
	}
	wanted := hosted.Tags{}
	for key := range filter {
		wanted[key] = filter.Get(key)
	}
	var all []object
	for _, m := range s.machines {
		if state := map[bool]string{true: "running", false: "paused"}[m.Running]; slices.Contains(states, state) && (s.careless || hosted.Tags(m.Tags).Include(wanted)) {
			all = append(all, object{
				"templateID": m.Image, "sandboxID": m.ID, "clientID": "standin", "envdVersion": envdVersion, "metadata": m.Tags,
				"state": state, "startedAt": m.booted, "endAt": m.Deadline, "cpuCount": 2, "memoryMB": 512, "diskSizeMB": 10240,
			})
		}
	}
	items, next, refused := page(all, query.Get("nextToken"), query.Get("limit"), 100)
	if refused != nil {
		return refused
	}
	if next != "" {
		w.Header().Set("X-Next-Token", next)
	}
	return items
}

func (s e2b) connect(m *Machine, r *http.Request) any {
	body := struct{ Timeout uint32 }{300}
	if err := decode(r.Body, &body); err != nil {
		return invalid("invalid body: %v", err)
	}
	if m.Running {
		return describeE2B(m)
	}
	s.boot(m, s.native.Connect, time.Duration(body.Timeout)*time.Second)
	return created{describeE2B(m)}
}

func (s e2b) pause(m *Machine, r *http.Request) any {
	body := struct{ Memory bool }{true}
	if err := decode(r.Body, &body); err != nil || body.Memory {
		return invalid("the stand-in cannot keep memory: %v", err)
	}
	if !m.Running {
		return &refusal{http.StatusConflict, "", "sandbox is already paused"}
	}
	m.stop()
	return nil
}

func (s e2b) setTimeout(m *Machine, r *http.Request) any {
	var body struct{ Timeout *uint32 }
	if err := decode(r.Body, &body); err != nil || body.Timeout == nil {
		return invalid("invalid body: %v", err)
	}
	m.Deadline = time.Now().Add(time.Duration(*body.Timeout) * time.Second)
	return nil
}

func (s e2b) setNetwork(m *Machine, r *http.Request) any {
	text, _ := io.ReadAll(r.Body)
	if refused := checkE2BNetwork(text, false); refused != nil {
		return refused
	}
	m.Network = text
	return nil
}

func (s e2b) takeSnapshot(m *Machine, r *http.Request) any {
	if err := decode(r.Body, &struct{}{}); err != nil {
		return invalid("invalid body: %v", err)
	}
	if len(m.processes) > 0 {
		s.t.Error("a snapshot was taken of a sandbox whose memory may hold what its commands left")
	}
	return created{object{"snapshotID": s.save(m).id + ":default", "names": []string{}}}
}

func (s e2b) deleteTemplate(_ http.ResponseWriter, r *http.Request) any {
	saved := s.snapshot(strings.TrimSuffix(r.PathValue("id"), ":default"))
	if saved == nil {
		return missing("template")
	}
	saved.deleted = true
	return nil
}
