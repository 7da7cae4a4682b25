package docker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

// longestRemark bounds what is kept of a container's own words.
const longestRemark = 500

var errLineEnded = errors.New("the first line has ended")

// firstLine keeps a stream's first line and what came with it, and then stops the copy.
type firstLine struct{ line, rest []byte }

func (f *firstLine) Write(data []byte) (int, error) {
	line, rest, ended := bytes.Cut(data, []byte("\n"))
	if f.line = append(f.line, line...); ended || len(f.line) > longestRemark {
		f.rest = bytes.Clone(rest)
		return len(data), errLineEnded
	}
	return len(data), nil
}

// complaint keeps the start of a stream.
type complaint []byte

func (c *complaint) Write(data []byte) (int, error) {
	*c = append(*c, data[:min(len(data), longestRemark-len(*c))]...)
	return len(data), nil
}

// untilReset ends where the daemon closed the socket with input unread, which follows all its output.
type untilReset struct{ io.Reader }

func (u untilReset) Read(data []byte) (int, error) {
	n, err := u.Reader.Read(data)
	if errors.Is(err, syscall.ECONNRESET) {
		err = io.EOF
	}
	return n, err
}

type process struct {
	hosted.Program
	machine *machine
	life    context.Context
	id      string
	stream  client.HijackedResponse
	detach  func() bool

	pid    int
	before hits
	// What was read along with the pid.
	stdout firstLine
	stderr complaint
}

func (m *machine) Start(ctx context.Context, program hosted.Program) (hosted.Process, error) {
	p, err := m.exec(ctx, program)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// exec has a shell tell its pid before it becomes the program, because the API cannot signal an exec.
func (m *machine) exec(ctx context.Context, program hosted.Program) (*process, error) {
	made, err := m.api.ExecCreate(ctx, m.name, client.ExecCreateOptions{
		Cmd:  slices.Concat([]string{"sh", "-c", m.countHits() + `echo $$ ${runmesh_memory:-0} ${runmesh_pids:-0}; exec "$@"`, "sh"}, program.Args),
		User: root, AttachStdin: program.Input, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return nil, m.unlessStopped(ctx, m.failed("prepare a program", err))
	}
	attached, err := m.api.ExecAttach(ctx, made.ID, client.ExecAttachOptions{})
	if err != nil {
		return nil, m.unlessStopped(ctx, m.failed("start a program", err))
	}
	p := &process{Program: program, machine: m, life: ctx, id: made.ID, stream: attached.HijackedResponse}
	p.detach = context.AfterFunc(ctx, p.stream.Close)
	_, _ = stdcopy.StdCopy(&p.stdout, &p.stderr, p.stream.Reader)
	if _, err := fmt.Sscan(string(p.stdout.line), &p.pid, &p.before.memory, &p.before.pids); err != nil {
		p.close()
		return nil, m.unlessStopped(ctx, fmt.Errorf("docker cannot start a program: %.300q", slices.Concat(p.stdout.line, p.stderr)))
	}
	return p, nil
}

func (p *process) close() {
	p.detach()
	p.stream.Close()
}

func (p *process) Send(ctx context.Context, data []byte, last bool) error {
	defer context.AfterFunc(ctx, func() { _ = p.stream.Conn.SetWriteDeadline(time.Now()) })()
	_, err := p.stream.Conn.Write(data)
	if err == nil && last {
		err = p.stream.CloseWrite()
	}
	if err != nil {
		return cmp.Or(ctx.Err(), io.ErrClosedPipe)
	}
	return nil
}

func (p *process) Wait() (int, error) {
	code, err := p.wait()
	if err != nil || code == 0 {
		return code, err
	}
	return code, p.machine.explain(p.life, code, p.before)
}

func (p *process) wait() (int, error) {
	defer p.close()
	if err := p.copy(); err != nil {
		return 0, cmp.Or(p.life.Err(), err)
	}
	// The stream can end before the daemon has the exit code.
	for {
		found, err := p.machine.api.ExecInspect(p.life, p.id, client.ExecInspectOptions{})
		if err != nil {
			return 0, p.machine.unlessStopped(p.life, p.machine.failed("tell how a program ended", err))
		}
		if !found.Running {
			return found.ExitCode, nil
		}
		time.Sleep(pollEvery)
	}
}

func (p *process) copy() error {
	stdout, stderr := cmp.Or(p.Stdout, io.Discard), cmp.Or(p.Stderr, io.Discard)
	if _, err := bytes.NewReader(p.stdout.rest).WriteTo(stdout); err != nil {
		return err
	}
	if _, err := bytes.NewReader(p.stderr).WriteTo(stderr); err != nil {
		return err
	}
	_, err := stdcopy.StdCopy(stdout, stderr, untilReset{p.stream.Reader})
	return err
}

func (p *process) Kill(ctx context.Context) error {
	if found, err := p.machine.api.ExecInspect(ctx, p.id, client.ExecInspectOptions{}); err != nil || !found.Running {
		return p.machine.failed("find a program", unlessMissing(err))
	}
	_, err := p.machine.run(ctx, "sh", "-c", `kill -s KILL "$0"`, strconv.Itoa(p.pid))
	return err
}

// run runs a program to its end, whatever its exit code.
func (m *machine) run(ctx context.Context, args ...string) (*process, error) {
	p, err := m.exec(ctx, hosted.Program{Args: args})
	if err == nil {
		_, err = p.wait()
	}
	return p, err
}
