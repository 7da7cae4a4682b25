package docker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/moby/moby/client"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

// pollEvery is how often the daemon is asked for an exit code, which it has no way to wait for.
const pollEvery = 5 * time.Millisecond

// drainScript reads what input a program leaves. Podman drops the output that is still on its way
// when an exec ends with input unread.
const drainScript = `"$@"; code=$?; timeout 2 cat >/dev/null 2>&1; exit $code`

type process struct {
	machine *machine
	life    context.Context
	id      string
	pid     uint32
	stream  *stream
	stdout  io.Writer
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
	args := slices.Concat([]string{"sh", "-c", `echo $$; exec "$@"`, "sh"}, program.Args)
	if program.Input {
		args = slices.Concat([]string{"sh", "-c", drainScript, "sh"}, args)
	}
	made, err := m.api.ExecCreate(ctx, m.name, client.ExecCreateOptions{
		Cmd: args, User: root, AttachStdin: program.Input, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return nil, m.unlessStopped(ctx, m.failed("prepare a program", err))
	}
	attached, err := m.api.ExecAttach(ctx, made.ID, client.ExecAttachOptions{})
	if err != nil {
		return nil, m.unlessStopped(ctx, m.failed("start a program", err))
	}
	p := &process{machine: m, life: ctx, id: made.ID, stream: split(ctx, attached.HijackedResponse, program.Stderr), stdout: program.Stdout}
	line, _ := p.stream.stdout.ReadSlice('\n')
	if _, err := fmt.Sscanln(string(line), &p.pid); err != nil {
		p.stream.close()
		return nil, m.unlessStopped(ctx, fmt.Errorf("docker cannot start a program: %.300q", slices.Concat(line, p.stream.complaint)))
	}
	return p, nil
}

// run returns the start of a script's output, whatever its exit code.
func (m *machine) run(ctx context.Context, script string) (string, error) {
	var said excerpt
	p, err := m.exec(ctx, hosted.Program{Args: []string{"sh", "-c", script}, Stdout: &said, Stderr: io.Discard})
	if err == nil {
		err = p.copy()
	}
	return string(said), err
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
	if err := p.copy(); err != nil {
		return 0, cmp.Or(p.life.Err(), err)
	}
	for {
		found, err := p.machine.api.ExecInspect(p.life, p.id, client.ExecInspectOptions{})
		if err != nil {
			return 0, p.machine.unlessStopped(p.life, p.machine.failed("tell how a program ended", err))
		}
		if !found.Running {
			return found.ExitCode, p.checkEnd(found.ExitCode)
		}
		time.Sleep(pollEvery)
	}
}

func (p *process) copy() error {
	defer p.stream.close()
	_, err := io.Copy(p.stdout, p.stream.stdout)
	return err
}

// checkEnd tells a program that was killed from one that went with its container. The daemon learns
// of the container's end later than of the program's, so only another program can show it in time.
func (p *process) checkEnd(code int) error {
	if code < 128 {
		return nil
	}
	_, err := p.machine.run(p.life, ":")
	return err
}

func (p *process) Kill(ctx context.Context) error {
	if found, err := p.machine.api.ExecInspect(ctx, p.id, client.ExecInspectOptions{}); err != nil || !found.Running {
		return p.machine.failed("find a program", unlessMissing(err))
	}
	_, err := p.machine.run(ctx, fmt.Sprint("kill -s KILL ", p.pid))
	return err
}
