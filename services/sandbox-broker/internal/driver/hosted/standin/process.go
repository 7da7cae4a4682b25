package standin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/runmesh/runmesh/services/internal/shell"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// process is a program that a client has started. As at the vendors, it outlives its request.
type process struct {
	id string
	// input is nil unless the client asked for one.
	input *io.PipeWriter
	// taken counts the bytes of input.
	taken   int
	command driver.Command
	box     driver.Sandbox
	// killed ends the process. Unlike a vendor's signal it ends its descendants too.
	killed context.Context
	kill   context.CancelFunc
}

func (m *Machine) newProcess(args []string, env map[string]string, dir string, input bool) *process {
	p := &process{id: strconv.Itoa(len(m.processes) + 1), box: m.box}
	p.command = driver.Command{Interpreter: []string{"sh"}, Script: "exec " + shell.Line(args...), Env: env, Dir: cmp.Or(dir, "/")}
	p.killed, p.kill = context.WithCancel(context.Background())
	if input {
		p.command.Stdin, p.input = io.Pipe()
	}
	m.processes[p.id] = p
	return p
}

// run streams a reply: first, then what frame makes of each piece of output, then what last makes
// of the exit code. The connection breaks if the machine stops.
func (p *process) run(w http.ResponseWriter, first []byte, frame func(name string, data []byte) []byte, last func(code int) []byte) any {
	var mu sync.Mutex
	send := func(data []byte) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = w.Write(data)
		_ = http.NewResponseController(w).Flush()
	}
	send(first)
	p.command.Stdout = writerFunc(func(data []byte) { send(frame("stdout", data)) })
	p.command.Stderr = writerFunc(func(data []byte) { send(frame("stderr", data)) })
	exit, err := p.box.Exec(p.killed, p.command)
	if input, ok := p.command.Stdin.(io.Closer); ok {
		_ = input.Close()
	}
	if errors.Is(err, context.Canceled) {
		exit.Code = 137
	} else if err != nil {
		panic(http.ErrAbortHandler)
	}
	send(last(exit.Code))
	return streamed{}
}

// write waits for the process to read, and gives reply.
func (p *process) write(data []byte, last bool, reply any) stream {
	return func() any {
		if len(data) > 0 {
			if _, err := p.input.Write(data); err != nil {
				return missing("process")
			}
		}
		if last {
			_ = p.input.Close()
		}
		return reply
	}
}

type writerFunc func([]byte)

func (w writerFunc) Write(data []byte) (int, error) {
	w(data)
	return len(data), nil
}
