//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const freePort = "127.0.0.1:0"

// server is a gateway in a process and a folder of its own.
type server struct {
	route
	dir     string
	process *exec.Cmd
	exited  chan struct{}
}

// startRunmesh starts `runmesh dev` with its defaults, but for the provider and the further config.
func startRunmesh(ctx context.Context, name, program string, p *provider, config string) (*server, error) {
	config += fmt.Sprintf("\nmodels: {providers: {standin: {kind: openai, base_url: %s/v1}}}\n", p.URL)
	return start(ctx, name, config, "/readyz", func(address, key string) *exec.Cmd {
		command := exec.Command(program, "dev", "--config", "config.yaml", "--data", "data", "--http", address, "--grpc", freePort, "--nats", freePort)
		command.Env = []string{"RUNMESH_TOKEN=" + key}
		return command
	})
}

const litellmConfig = `
model_list:
  - model_name: standin/instant
    litellm_params: {model: openai/instant, api_base: %s/v1, api_key: none}
general_settings: {master_key: os.environ/LITELLM_MASTER_KEY, disable_spend_logs: true}
`

// startLiteLLM starts the proxy with the least work that still checks a key: no database, no
// callbacks, and no logs but errors.
func startLiteLLM(ctx context.Context, program string, p *provider) (*server, error) {
	return start(ctx, "LiteLLM", fmt.Sprintf(litellmConfig, p.URL), "/health/readiness", func(address, key string) *exec.Cmd {
		host, port, _ := net.SplitHostPort(address)
		command := exec.Command(program, "--config", "config.yaml", "--host", host, "--port", port, "--num_workers", "1")
		command.Env = []string{
			"LITELLM_MASTER_KEY=" + key, "LITELLM_MODE=PRODUCTION", "LITELLM_LOG=ERROR",
			"LITELLM_TELEMETRY_DISABLED=true", "LITELLM_LOCAL_MODEL_COST_MAP=True",
		}
		return command
	})
}

// start returns a server once it is ready, and is seen to refuse a wrong key.
func start(ctx context.Context, name, config, readyPath string, command func(address, key string) *exec.Cmd) (_ *server, err error) {
	listener, err := net.Listen("tcp", freePort)
	if err != nil {
		return nil, err
	}
	address, key := listener.Addr().String(), "sk-"+rand.Text()+rand.Text()
	_ = listener.Close()
	s := &server{route: route{name, "http://" + address, key}, process: command(address, key), exited: make(chan struct{})}
	if s.dir, err = os.MkdirTemp("", "runmesh-gateway"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			err = fmt.Errorf("start %s: %w\n%s", name, err, log)
			s.stop()
		}
	}()
	if err := s.launch(config); err != nil {
		return nil, err
	}
	if err := s.awaitReady(ctx, readyPath); err != nil {
		return nil, err
	}
	stranger := route{name, s.url, "sk-wrong"}
	if err := stranger.call(stranger.request(ctx, instant, false), func() {}); err == nil {
		return nil, errors.New("it takes a wrong key")
	}
	return s, nil
}

func (s *server) launch(config string) (err error) {
	if err := os.WriteFile(filepath.Join(s.dir, "config.yaml"), []byte(config), 0o600); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	if s.process.Path, err = filepath.Abs(s.process.Path); err != nil {
		return err
	}
	s.process.Dir, s.process.Stdout, s.process.Stderr = s.dir, log, log
	s.process.Env = append(s.process.Env, "PATH="+os.Getenv("PATH"), "HOME="+s.dir)
	s.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := s.process.Start(); err != nil {
		return err
	}
	go func() {
		_ = s.process.Wait()
		close(s.exited)
	}()
	return nil
}

func (s *server) awaitReady(ctx context.Context, path string) error {
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); {
		if response, err := http.Get(s.url + path); err == nil {
			_ = response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-s.exited:
			return fmt.Errorf("it ended with %s", s.process.ProcessState)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	return errors.New("it was not ready in 3 minutes")
}

func (s *server) stop() {
	if s.process.Process != nil {
		_ = s.process.Process.Kill()
		<-s.exited
	}
	_ = os.RemoveAll(s.dir)
}

// peakMemory returns the most megabytes that were resident since it was last called.
func (s *server) peakMemory() (float64, error) {
	proc := fmt.Sprintf("/proc/%d/", s.process.Process.Pid)
	status, err := os.ReadFile(proc + "status")
	if err != nil {
		return 0, err
	}
	var kibibytes float64
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(peak, &kibibytes); err != nil {
		return 0, fmt.Errorf("read the memory of %s: %w", s.name, err)
	}
	const resetPeak = "5" // See proc_pid_clear_refs(5).
	return kibibytes * 1024 / 1e6, os.WriteFile(proc+"clear_refs", []byte(resetPeak), 0)
}
