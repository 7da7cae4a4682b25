package vercel

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

// inBase64 runs its arguments with both outputs in lines of base64, because Vercel sends output as
// text. dd takes what has come so far, where base64 alone would wait for a whole block.
const inBase64 = `encode() { while piece=$(dd bs=65536 count=1 2>/dev/null | base64) && [ -n "$piece" ]; do printf '%s\n' "$piece"; done; }
{ code=$( { { { "$@" 2>&3 3>&- 4>&- 5>&-; echo $? >&4; } 2>/dev/null | encode >&5; } 3>&1 | encode >&2; } 4>&1 ); } 5>&1
exit "${code:-137}"`

type process struct {
	api            *hosted.API
	path           string
	stream         io.Closer
	lines          *bufio.Scanner
	stdout, stderr decoder
	// sent counts the bytes of input, by which Vercel skips what a repeated request has brought before.
	sent int
}

// line is the command at its start or its end, a piece of its output, or an error.
type line struct {
	Command *struct {
		ID       string
		ExitCode *int
	}
	Stream string
	Data   json.RawMessage
}

func (m *machine) Start(ctx context.Context, program hosted.Program) (hosted.Process, error) {
	stream, _, err := m.provider.api.Open(ctx, hosted.Request{Method: http.MethodPost, Path: m.path("/cmd"), Once: true, Body: object{
		"command": "sh", "args": append([]string{"-c", inBase64, "sh"}, program.Args...), "cwd": "/", "env": object{},
		"sudo": true, "wait": true, "logs": true, "attachStdin": program.Input,
	}})
	if err != nil {
		return nil, err
	}
	p := &process{api: m.provider.api, stream: stream, lines: bufio.NewScanner(stream), stdout: decoder{to: program.Stdout}, stderr: decoder{to: program.Stderr}}
	p.lines.Buffer(nil, hosted.LargestReply)
	first, err := p.next()
	if err != nil || first.Command == nil {
		_ = stream.Close()
		return nil, cmp.Or(err, errors.New("vercel did not say that the command started"))
	}
	p.path = m.path("/cmd/" + url.PathEscape(first.Command.ID))
	return p, nil
}

func (p *process) next() (next line, err error) {
	if !p.lines.Scan() {
		return next, fmt.Errorf("vercel's stream of the command broke: %w", cmp.Or(p.lines.Err(), io.ErrUnexpectedEOF))
	}
	if text := bytes.TrimSpace(p.lines.Bytes()); len(text) > 0 {
		err = json.Unmarshal(text, &next)
	}
	if next.Stream == "error" {
		return next, fmt.Errorf("vercel ended the stream of the command early: %.300q", next.Data)
	}
	return next, err
}

func (p *process) Wait() (int, error) {
	defer p.stream.Close()
	for {
		next, err := p.next()
		switch {
		case err != nil:
		case next.Command != nil && next.Command.ExitCode != nil:
			return *next.Command.ExitCode, nil
		case next.Stream == "stdout":
			err = p.stdout.take(next.Data)
		case next.Stream == "stderr":
			err = p.stderr.take(next.Data)
		}
		if err != nil {
			return 0, err
		}
	}
}

func (p *process) Send(ctx context.Context, data []byte, last bool) error {
	body := object{"offset": p.sent, "close": last}
	if len(data) > 0 {
		body["data"] = data
	}
	p.sent += len(data)
	for {
		// A 504 is for a process that has not read yet.
		switch err := p.api.Do(ctx, hosted.Request{Method: http.MethodPost, Path: p.path + "/stdin", Body: body}); {
		case hosted.Is(err, http.StatusNotFound):
			return io.ErrClosedPipe
		case !hosted.Is(err, http.StatusGatewayTimeout):
			return err
		}
	}
}

func (p *process) Kill(ctx context.Context) error {
	return hosted.Ignore(p.api.Do(ctx, hosted.Request{Method: http.MethodPost, Path: p.path + "/kill", Body: object{"signal": 9}}), http.StatusNotFound)
}

// decoder undoes inBase64, wherever Vercel has split the text.
type decoder struct {
	to io.Writer
	// rest is a line that has not ended.
	rest []byte
}

func (d *decoder) take(data json.RawMessage) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	var plain []byte
	for d.rest = append(d.rest, text...); ; {
		line, rest, ended := bytes.Cut(d.rest, []byte("\n"))
		var err error
		if ended {
			plain, err = base64.StdEncoding.AppendDecode(plain, line)
		}
		if err != nil || len(line) > hosted.LargestReply {
			return fmt.Errorf("the sandbox wrote %.200q in place of a command's output; its image needs sh, dd and base64", line)
		}
		if !ended {
			break
		}
		d.rest = rest
	}
	if len(plain) == 0 {
		return nil
	}
	_, err := d.to.Write(plain)
	return err
}
