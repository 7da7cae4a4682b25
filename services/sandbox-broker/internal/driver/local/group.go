package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/program"
)

// runGroup runs a program in a process group of its own, which ends with the sandbox, or with the
// program if sweep is set.
func (s *sandbox) runGroup(ctx context.Context, args []string, sweep bool, attributes *os.ProcAttr) (int, error) {
	s.starting.Lock()
	if s.Stopped() {
		s.starting.Unlock()
		return 0, driver.ErrStopped
	}
	s.groups.Add(1)
	s.starting.Unlock()
	defer s.groups.Done()

	// The guard leads the group, so that the program never runs unguarded.
	first, err := startGuard(0)
	if err != nil {
		return 0, err
	}
	attributes.Sys = &syscall.SysProcAttr{Setpgid: true, Pgid: first.group}
	process, err := os.StartProcess(args[0], args, attributes)
	if err != nil {
		first.dismiss()
		return 0, err
	}
	killed := make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		defer close(killed)
		_ = process.Kill()
		first.killGroup()
	})
	state, err := process.Wait()
	if !spare() {
		<-killed
		return 0, ctx.Err()
	}

	// A group can be joined only while it has a member, so only one with background processes
	// gets a guard for the rest of the sandbox's life.
	if sweep {
		first.killGroup()
	} else if first.dismiss(); syscall.Kill(-first.group, 0) == nil {
		if second, err := startGuard(first.group); err == nil {
			s.starting.Lock()
			s.guards[second.group] = second.shell.Process.Pid
			s.starting.Unlock()
			s.groups.Go(func() {
				<-s.life.Done()
				second.killGroup()
			})
		}
	}
	if err != nil {
		return 0, err
	}
	return program.ExitCode(state.Sys().(syscall.WaitStatus)), nil
}

// guard is a shell that kills its process group when its input closes, as it does however the
// broker dies. Until it is waited for, it also keeps the group's number from going to a stranger.
type guard struct {
	shell *exec.Cmd
	group int
}

// startGuard joins a group, or leads a new one when that is 0.
func startGuard(group int) (*guard, error) {
	shell := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0")
	shell.Env, shell.Dir = []string{}, "/"
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	if _, err := shell.StdinPipe(); err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, fmt.Errorf("starting a shell to watch over the command: %w", err)
	}
	if group == 0 {
		group = shell.Process.Pid
	}
	return &guard{shell, group}, nil
}

func (g *guard) killGroup() {
	_ = syscall.Kill(-g.group, syscall.SIGKILL)
	g.dismiss()
}

func (g *guard) dismiss() {
	_ = g.shell.Process.Kill()
	_ = g.shell.Wait()
}
