//go:build linux

package rig

import (
	"context"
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

// Process is a server with a new folder of its own, in which it runs.
type Process struct {
	Args, Env []string
	// Files are written to the folder, by name.
	Files map[string]string
	// Ready is asked until it says yes.
	Ready func() bool
	// Unprivileged is for a program that refuses to run as root, which all in the namespace are.
	Unprivileged bool

	name, dir string
	command   *exec.Cmd
	exited    chan struct{}
}

// Helpers are what a benchmark runs in further processes, by name.
type Helpers map[string]func(ctx context.Context, args []string) error

// StartHelper runs one of those that Main was given. Ready may be nil.
func StartHelper(ctx context.Context, name string, ready func() bool, args ...string) (*Process, error) {
	p := &Process{Args: append([]string{"/proc/self/exe"}, args...), Ready: ready, name: name}
	return p, p.Start(ctx)
}

// Start returns once the process is ready. After Stop it goes on in the same folder. After an error nothing is left.
func (p *Process) Start(ctx context.Context) (err error) {
	if err = p.launch(); err == nil {
		err = p.awaitReady(ctx)
	}
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
		p.Remove()
		return fmt.Errorf("start %s: %w\n%s", p.Args[0], err, log)
	}
	return nil
}

func (p *Process) launch() (err error) {
	if p.dir == "" {
		if p.dir, err = os.MkdirTemp("", "runmesh-bench"); err != nil {
			return err
		}
	}
	for name, content := range p.Files {
		if err := os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	log, err := os.Create(filepath.Join(p.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(p.Args[0], p.Args[1:]...)
	if command.Path, err = filepath.Abs(command.Path); err != nil {
		return err
	}
	if p.name != "" {
		command.Args[0] = p.name
	}
	command.Dir, command.Stdout, command.Stderr = p.dir, log, log
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir}, p.Env...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if p.Unprivileged {
		ids := []syscall.SysProcIDMap{{ContainerID: 1, Size: 1}}
		command.SysProcAttr.Cloneflags, command.SysProcAttr.UidMappings, command.SysProcAttr.GidMappings = syscall.CLONE_NEWUSER, ids, ids
	}
	if err := command.Start(); err != nil {
		return err
	}
	p.command, p.exited = command, make(chan struct{})
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()
	return nil
}

func (p *Process) awaitReady(ctx context.Context) error {
	for deadline := time.Now().Add(3 * time.Minute); p.Ready != nil && !p.Ready(); {
		select {
		case <-p.exited:
			return fmt.Errorf("it ended with %s", p.command.ProcessState)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			return errors.New("it was not ready in 3 minutes")
		}
	}
	return nil
}

// Stop sends a signal to the process and its children, and waits for it to end.
func (p *Process) Stop(signal syscall.Signal) {
	if p.command != nil {
		_ = syscall.Kill(-p.command.Process.Pid, signal)
		<-p.exited
		p.command = nil
	}
}

// spent has the folders of removed processes. They go only when the benchmark ends, because some file systems
// are slow for a while after a deletion, and the next contender would pay for that.
var spent []string

// Remove kills the process for good.
func (p *Process) Remove() {
	p.Stop(syscall.SIGKILL)
	spent = append(spent, p.dir)
}

func deleteSpent() {
	for _, dir := range spent {
		_ = os.RemoveAll(dir)
	}
}

// PeakMemory returns the most megabytes that were resident since it was last called.
func (p *Process) PeakMemory() (float64, error) {
	proc := fmt.Sprintf("/proc/%d/", p.command.Process.Pid)
	status, err := os.ReadFile(proc + "status")
	if err != nil {
		return 0, err
	}
	var kibibytes float64
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(peak, &kibibytes); err != nil {
		return 0, fmt.Errorf("read the memory of %s: %w", p.Args[0], err)
	}
	const resetPeak = "5" // See proc_pid_clear_refs(5).
	return kibibytes * 1024 / 1e6, os.WriteFile(proc+"clear_refs", []byte(resetPeak), 0)
}

var lastPort = 20_000

// FreeAddress counts ports up, since nothing else listens in the namespace.
func FreeAddress() string {
	lastPort++
	return fmt.Sprint("127.0.0.1:", lastPort)
}

// Answers is the Ready of a server that answers 200 at a URL.
func Answers(url string) func() bool {
	return func() bool {
		response, err := http.Get(url)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
}

// Listens is the Ready of a server that takes connections.
func Listens(address string) func() bool {
	return func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}
}
