package e2b

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

// envdPort is that of E2B's agent in each sandbox, which speaks the Connect protocol.
const envdPort = "49983"

// envd gets the sandbox's own token and never the key, since a command can take its place.
func (m *machine) envd() *hosted.API {
	own := "https://" + envdPort + "-" + url.PathEscape(m.ID) + "." + cmp.Or(m.Domain, "e2b.app")
	return &hosted.API{Vendor: config.E2BDriver, URL: cmp.Or(m.provider.settings.SandboxURL, own), Key: m.Token, Header: http.Header{
		"E2b-Sandbox-Id": {m.ID}, "E2b-Sandbox-Port": {envdPort}, "X-Access-Token": {m.Token},
		"Authorization":            {"Basic " + base64.StdEncoding.EncodeToString([]byte("root:"))},
		"Connect-Protocol-Version": {"1"},
	}}
}

type process struct {
	hosted.Program
	envd   *hosted.API
	stream io.ReadCloser
	pid    uint32
}

// event is a ProcessEvent of envd's process.proto.
type event struct {
	Start *struct{ Pid uint32 }
	Data  struct{ Stdout, Stderr []byte }
	End   *struct{ ExitCode int }
}

func (m *machine) Start(ctx context.Context, program hosted.Program) (hosted.Process, error) {
	message, err := json.Marshal(object{"process": object{"cmd": program.Args[0], "args": program.Args[1:], "cwd": "/"}, "stdin": program.Input})
	if err != nil {
		return nil, err
	}
	p := &process{Program: program, envd: m.envd()}
	p.stream, _, err = p.envd.Open(ctx, hosted.Request{
		Method: http.MethodPost, Path: "/process.Process/Start", Once: true,
		Header: http.Header{"Content-Type": {"application/connect+json"}, "Keepalive-Ping-Interval": {"50"}},
		Body:   append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...),
	})
	if err != nil {
		return nil, err
	}
	first, err := p.next()
	if err != nil || first.Start == nil {
		_ = p.stream.Close()
		return nil, cmp.Or(err, errors.New("e2b did not say that the command started"))
	}
	p.pid = first.Start.Pid
	return p, nil
}

// next reads one message: a byte of flags, a length and JSON.
func (p *process) next() (event, error) {
	var prefix [5]byte
	if _, err := io.ReadFull(p.stream, prefix[:]); err != nil {
		return event{}, fmt.Errorf("e2b's stream of the command broke: %w", err)
	}
	size := binary.BigEndian.Uint32(prefix[1:])
	if size > hosted.LargestReply {
		return event{}, fmt.Errorf("e2b's stream of the command has a message of %d bytes", size)
	}
	var message struct {
		Event event
		Error struct{ Message string }
	}
	text := make([]byte, size)
	_, err := io.ReadFull(p.stream, text)
	if err = cmp.Or(err, json.Unmarshal(text, &message)); err != nil {
		return event{}, fmt.Errorf("e2b's stream of the command broke: %w", err)
	}
	if prefix[0] != 0 {
		return event{}, fmt.Errorf("e2b ended the stream of the command early: %.300q", message.Error.Message)
	}
	return message.Event, nil
}

func (p *process) Wait() (int, error) {
	defer p.stream.Close()
	for {
		event, err := p.next()
		switch {
		case err != nil:
		case event.End != nil:
			return event.End.ExitCode, nil
		case len(event.Data.Stdout) > 0:
			_, err = p.Stdout.Write(event.Data.Stdout)
		case len(event.Data.Stderr) > 0:
			_, err = p.Stderr.Write(event.Data.Stderr)
		}
		if err != nil {
			return 0, err
		}
	}
}

func (p *process) Send(ctx context.Context, data []byte, last bool) (err error) {
	if len(data) > 0 {
		err = p.call(ctx, "SendInput", object{"input": object{"stdin": data}})
	}
	if err == nil && last {
		err = p.call(ctx, "CloseStdin", object{})
	}
	// envd has no code of its own for a write that fails.
	if hosted.Is(err, http.StatusNotFound) || hosted.Is(err, http.StatusInternalServerError) && strings.Contains(err.Error(), "stdin") {
		return io.ErrClosedPipe
	}
	return err
}

func (p *process) Kill(ctx context.Context) error {
	return hosted.Ignore(p.call(ctx, "SendSignal", object{"signal": "SIGNAL_SIGKILL"}), http.StatusNotFound)
}

// call has no time-out of its own, because a write waits for as long as the process does not read.
func (p *process) call(ctx context.Context, method string, body object) error {
	body["process"] = object{"pid": p.pid}
	reply, _, err := p.envd.Open(ctx, hosted.Request{Method: http.MethodPost, Path: "/process.Process/" + method, Body: body, Once: true})
	if err != nil {
		return err
	}
	_, _ = io.CopyN(io.Discard, reply, hosted.LargestReply)
	return reply.Close()
}
