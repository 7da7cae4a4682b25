package standin

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"time"
)

func (s vercel) inSession(handle func(*Machine, http.ResponseWriter, *http.Request) any) handler {
	return func(w http.ResponseWriter, r *http.Request) any {
		for _, m := range s.machines {
			if m.Running && m.session == r.PathValue("session") {
				return handle(m, w, r)
			}
		}
		return &refusal{http.StatusGone, "sandbox_stopped", "Sandbox has stopped execution"}
	}
}

// stopSession's snapshot is only a record, since the files stay where they are.
func (s vercel) stopSession(m *Machine, _ http.ResponseWriter, _ *http.Request) any {
	m.stop()
	m.current = &snapshot{id: newID(), machine: m.ID, method: "automatic", deleted: !m.keep}
	s.snapshots = append(s.snapshots, m.current)
	return describeVercel(m)
}

func (s vercel) takeSnapshot(m *Machine, _ http.ResponseWriter, r *http.Request) any {
	if err := decode(r.Body, &struct{ Expiration uint64 }{}); err != nil {
		return invalid("invalid body: %v", err)
	}
	m.current = s.save(m)
	m.stop()
	return created{object{"snapshot": m.current.describe(), "session": describeVercel(m)["session"]}}
}

func extendTimeout(m *Machine, _ http.ResponseWriter, r *http.Request) any {
	var body struct{ Duration uint32 }
	if err := decode(r.Body, &body); err != nil || body.Duration < 1000 {
		return invalid("invalid body: %v", err)
	}
	m.Deadline = m.Deadline.Add(time.Duration(body.Duration) * time.Millisecond)
	return describeVercel(m)
}

func setPolicy(m *Machine, _ http.ResponseWriter, r *http.Request) any {
	text, _ := io.ReadAll(r.Body)
	if !validPolicy(text) {
		return invalid("invalid network policy")
	}
	m.Network = text
	return describeVercel(m)
}

func validPolicy(text []byte) bool {
	var simple struct{ Mode string }
	if decode(bytes.NewReader(text), &simple) == nil {
		return simple.Mode == "allow-all" || simple.Mode == "deny-all"
	}
	var custom struct {
		Allow map[string][]struct {
			Transform []struct{ Headers map[string]string }
		}
		Subnets struct{ Allow, Deny []netip.Prefix }
	}
	return decode(bytes.NewReader(text), &custom) == nil
}

func jsonLine(value object) []byte {
	text, _ := json.Marshal(value)
	return append(text, '\n')
}

func describeCommand(id string, code any) object {
	return object{"command": object{"id": id, "name": "command", "args": []string{}, "cwd": "/", "sessionId": "session", "exitCode": code, "startedAt": 0}}
}

// runCommand sends output as text, so that bytes which are not UTF-8 are lost as they are at Vercel.
func runCommand(m *Machine, w http.ResponseWriter, r *http.Request) any {
	var body struct {
		Command, Cwd                  string
		Args                          []string
		Env                           map[string]string
		Sudo, Wait, Logs, AttachStdin bool
	}
	if err := decode(r.Body, &body); err != nil || body.Command == "" || !body.Wait || !body.Logs {
		return invalid("invalid body: %v", err)
	}
	p := m.newProcess(append([]string{body.Command}, body.Args...), body.Env, body.Cwd, body.AttachStdin)
	w.Header().Set("Content-Type", "application/x-ndjson")
	return stream(func() any {
		return p.run(w, jsonLine(describeCommand(p.id, nil)),
			func(name string, data []byte) []byte { return jsonLine(object{"stream": name, "data": string(data)}) },
			func(code int) []byte { return jsonLine(describeCommand(p.id, code)) })
	})
}

func writeStdin(m *Machine, _ http.ResponseWriter, r *http.Request) any {
	p := m.processes[r.PathValue("id")]
	if p == nil || p.input == nil {
		return missing("command")
	}
	body := struct {
		Data   []byte
		Offset int
		Close  bool
	}{Offset: p.taken}
	if err := decode(r.Body, &body); err != nil || body.Offset > p.taken {
		return invalid("invalid body: %v", err)
	}
	fresh := body.Data[min(p.taken-body.Offset, len(body.Data)):]
	p.taken += len(fresh)
	reply := describeCommand(p.id, nil)
	reply["bytesWritten"] = p.taken
	return p.write(fresh, body.Close, reply)
}

func killCommand(m *Machine, _ http.ResponseWriter, r *http.Request) any {
	var body struct{ Signal int }
	if err := decode(r.Body, &body); err != nil || body.Signal != 9 {
		return invalid("invalid body: %v", err)
	}
	p := m.processes[r.PathValue("id")]
	if p == nil {
		return missing("command")
	}
	p.kill()
	return describeCommand(p.id, nil)
}
