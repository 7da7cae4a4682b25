package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const freePort = "127.0.0.1:0"

// server is a `runmesh dev` that comes back with the same data and gRPC port.
type server struct {
	program, folder, token, address string
	process                         *exec.Cmd
}

func newServer(program string) (*server, error) {
	program, err := filepath.Abs(program)
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "runmesh-scenario-")
	return &server{program: program, folder: folder, token: rand.Text() + rand.Text(), address: freePort}, err
}

// start returns once the server is ready.
func (s *server) start(ctx context.Context) error {
	process := exec.CommandContext(ctx, s.program, "dev", "--data", "data", "--grpc", s.address, "--http", freePort, "--nats", freePort, "--log-level", "warn")
	process.Dir, process.Stderr = s.folder, os.Stderr
	process.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "RUNMESH_") })
	process.Env = append(process.Env, "RUNMESH_TOKEN="+s.token)
	stdout, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return fmt.Errorf("start the server: %w", err)
	}
	s.process = process
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if words := strings.Fields(lines.Text()); len(words) == 2 && words[0] == "gRPC" {
			s.address = words[1]
			return nil
		}
	}
	return errors.New("the server ended before it was ready")
}

// kill sends SIGKILL, and returns once the process is gone.
func (s *server) kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}

func (s *server) close() {
	s.kill()
	_ = os.RemoveAll(s.folder)
}
