package cluster

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// Process is a NATS server or a replica of a service. One goroutine at a time may control it.
type Process struct {
	// Kind is NATS or a service's name, and Name adds a number to it.
	Kind, Name string
	Host, Dir  string

	port         int
	command, env []string

	mu      sync.Mutex
	running *exec.Cmd
	ended   chan struct{}
}

// Start starts it, unless it is running.
func (p *Process) Start() error {
	if p.Running() {
		return nil
	}
	log, err := os.OpenFile(filepath.Join(p.Dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.CommandContext(context.Background(), p.command[0], p.command[1:]...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), p.env...), log, log
	// In a group of its own it misses a terminal's Ctrl-C, so that the cluster can stop in order.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = command.Wait()
	}()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running, p.ended = command, ended
	return nil
}

// Running reports whether it has started and not ended.
func (p *Process) Running() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.ended:
		return false
	default:
		return p.running != nil
	}
}

// Signal sends it one, if it is running.
func (p *Process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = p.running.Process.Signal(signal)
	}
}

// Stop returns once it has ended: of a signal, or of a SIGKILL 15 seconds later.
func (p *Process) Stop(signal syscall.Signal) {
	if !p.Running() {
		return
	}
	p.Signal(signal)
	defer time.AfterFunc(15*time.Second, func() { p.Signal(syscall.SIGKILL) }).Stop()
	<-p.ended
}
