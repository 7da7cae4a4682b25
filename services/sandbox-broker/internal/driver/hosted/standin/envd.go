package standin

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
)

func (s e2b) serveEnvd() {
	for method, handle := range map[string]func(*Machine, http.ResponseWriter, *http.Request) any{
		"Start": startInEnvd, "SendInput": sendInput, "CloseStdin": sendInput, "SendSignal": sendSignal,
	} {
		s.handle("POST /process.Process/"+method, func(w http.ResponseWriter, r *http.Request) any {
			switch m := s.machine(r.Header.Get("E2b-Sandbox-Id")); {
			case m == nil || !m.Running || r.Header.Get("E2b-Sandbox-Port") != "49983":
				return &refusal{http.StatusBadGateway, "unavailable", "The sandbox was not found"}
			case r.Header.Get("X-Access-Token") != m.files.Name:
				return &refusal{http.StatusUnauthorized, "unauthenticated", "invalid access token"}
			case r.Header.Get("X-API-Key") != "":
				return &refusal{http.StatusBadRequest, "invalid_argument", "the account's key was sent into a sandbox"}
			default:
				return handle(m, w, r)
			}
		})
	}
}

func envelope(flags byte, message object) []byte {
	text, _ := json.Marshal(message)
	return append(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(text))), text...)
}

func startInEnvd(m *Machine, w http.ResponseWriter, r *http.Request) any {
	const contentType = "application/connect+json"
	text, _ := io.ReadAll(r.Body)
	if r.Header.Get("Content-Type") != contentType || len(text) < 5 || text[0] != 0 || int(binary.BigEndian.Uint32(text[1:])) != len(text)-5 {
		return &refusal{http.StatusUnsupportedMediaType, "invalid_argument", "not one message of a Connect stream"}
	}
	body := struct {
		Process struct {
			Cmd, Cwd string
			Args     []string
			Envs     map[string]string
		}
		Stdin bool
	}{Stdin: true}
	if err := decode(bytes.NewReader(text[5:]), &body); err != nil {
		return &refusal{http.StatusBadRequest, "invalid_argument", err.Error()}
	}
	p := m.newProcess(append([]string{body.Process.Cmd}, body.Process.Args...), body.Process.Envs, body.Process.Cwd, body.Stdin)
	event := func(kind string, fields object) []byte { return envelope(0, object{"event": object{kind: fields}}) }
	w.Header().Set("Content-Type", contentType)
	return stream(func() any {
		return p.run(w, append(event("start", object{"pid": json.Number(p.id)}), event("keepalive", object{})...),
			func(name string, data []byte) []byte { return event("data", object{name: data}) },
			func(code int) []byte {
				end := object{"exited": true, "status": "exit status " + strconv.Itoa(code)}
				if code != 0 {
					end["exitCode"] = code
				}
				return append(event("end", end), envelope(2, object{})...)
			})
	})
}

func sendInput(m *Machine, _ http.ResponseWriter, r *http.Request) any {
	var body struct {
		Process struct{ Pid json.Number }
		Input   *struct{ Stdin []byte }
	}
	closing := r.URL.Path == "/process.Process/CloseStdin"
	if err := decode(r.Body, &body); err != nil || closing != (body.Input == nil) || r.Header.Get("Content-Type") != "application/json" {
		return &refusal{http.StatusBadRequest, "invalid_argument", "invalid message"}
	}
	switch p := m.processes[body.Process.Pid.String()]; {
	case p == nil || p.input == nil:
		return missing("process")
	case closing:
		return p.write(nil, true, object{})
	default:
		return p.write(body.Input.Stdin, false, object{})
	}
}

func sendSignal(m *Machine, _ http.ResponseWriter, r *http.Request) any {
	var body struct {
		Process struct{ Pid json.Number }
		Signal  string
	}
	if err := decode(r.Body, &body); err != nil || body.Signal != "SIGNAL_SIGKILL" {
		return &refusal{http.StatusBadRequest, "invalid_argument", "invalid message"}
	}
	p := m.processes[body.Process.Pid.String()]
	if p == nil {
		return missing("process")
	}
	p.kill()
	return object{}
}
