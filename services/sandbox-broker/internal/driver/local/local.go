// Package local is the driver that runs commands as plain processes of the host, with no isolation.
package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/folder"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/program"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/stdio"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/tree"
)

const searchPath = "/opt/homebrew/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Driver implements driver.Driver.
type Driver struct {
	*folder.Store
}

// New returns a driver that keeps its sandboxes in dir, an absolute path.
func New(dir string) Driver {
	return Driver{&folder.Store{Name: "local", Dir: dir, Kept: []string{"workspace", "home", "tmp"}}}
}

// Capabilities implements driver.Driver.
func (d Driver) Capabilities() driver.Capabilities {
	return driver.Capabilities{Checkpoints: d.Checkpoints != nil}
}

// Layout implements driver.Mapper. Commands see the host's paths, so these are the ones of file calls.
func (Driver) Layout() driver.Layout {
	return driver.Layout{"workspace": driver.Workspace, "home": "/home", "tmp": "/tmp"}
}

// Create implements driver.Driver.
func (d Driver) Create(ctx context.Context, id driver.ID, spec driver.Spec) (driver.Sandbox, error) {
	if err := check(spec); err != nil {
		return nil, err
	}
	return start(d.Restore(ctx, id, spec.From))
}

// Connect implements driver.Driver.
func (d Driver) Connect(_ context.Context, id driver.ID, spec driver.Spec) (driver.Sandbox, error) {
	if err := check(spec); err != nil {
		return nil, err
	}
	return start(d.Open(id))
}

// check refuses what plain processes cannot be held to.
func check(spec driver.Spec) error {
	switch keys := spec.Limits.Keys(); {
	case keys != nil:
		return driver.UnsupportedError("the local driver cannot enforce " + strings.Join(keys, " or ") + "; use the native provider, or set no limit")
	case spec.Image != "":
		return driver.UnsupportedError("the local driver runs the host's programs, not sandbox.image; use the native provider, or set no image")
	case spec.Desktop:
		return driver.UnsupportedError("the local driver has no screen for sandbox.desktop; use the native provider")
	case spec.Network != nil && !spec.Network.AllowsAll():
		return driver.UnsupportedError("the local driver cannot enforce sandbox.network; use the native provider, or set it to allow-all")
	}
	return nil
}

type sandbox struct {
	*folder.Folder
	files tree.Tree

	life context.Context
	end  context.CancelFunc
	// starting orders each addition to groups before the wait in Stop.
	starting sync.Mutex
	groups   sync.WaitGroup
	// guards holds the pid of the guard of each group that outlived its command. It is under starting.
	guards map[int]int
}

func start(home *folder.Folder, err error) (driver.Sandbox, error) {
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	return &sandbox{Folder: home, files: tree.Tree(home.Path), life: life, end: end, guards: map[int]int{}}, nil
}

func (s *sandbox) Exec(ctx context.Context, command driver.Command) (driver.Exit, error) {
	if err := command.Check(); err != nil {
		return driver.Exit{}, err
	}
	dir := command.WorkDir()
	if strings.HasPrefix(dir+"/", driver.Workspace+"/") {
		dir = s.onHost(dir)
	}
	if err := unix.Access(dir+"/.", unix.X_OK); err != nil {
		return driver.Exit{}, driver.NoDir(command.WorkDir(), err)
	}
	return s.Folder.Exec(command.Script, func(script, output string) (int, error) {
		env := command.Variables(driver.Places{
			Path: searchPath, Home: s.onHost("home"), Temp: s.onHost("tmp"),
			Attachments: s.onHost(driver.Attachments), Output: s.onHost(output),
		})
		path, err := program.Find(command.Interpreter[0], dir, env)
		if err != nil {
			return 0, err
		}
		args := append(append([]string{path}, command.Interpreter[1:]...), s.onHost(script))
		return stdio.Run(ctx, s.life, command, func(ctx context.Context, files [3]*os.File) (int, error) {
			code, err := s.runGroup(ctx, args, command.Sweep, &os.ProcAttr{Dir: dir, Env: program.Environ(env), Files: files[:]})
			switch {
			case errors.Is(err, syscall.E2BIG):
				err = driver.ErrTooMuchEnv
			case errors.Is(err, syscall.ENOEXEC):
				err = driver.NoInterpreter(command.Interpreter[0])
			}
			return code, err
		})
	})
}

func (s *sandbox) onHost(path string) string {
	return filepath.Join(s.Path, path)
}

func (s *sandbox) WriteFile(_ context.Context, path string, content io.Reader) error {
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(path, driver.Attachments+"/") {
		mode = 0o444
	}
	return s.files.Write(path, content, mode)
}

func (s *sandbox) ReadFile(_ context.Context, path string) (io.ReadCloser, error) {
	return s.files.Open(path)
}

func (s *sandbox) ListFiles(_ context.Context, dir string) ([]driver.File, error) {
	return s.files.List(dir)
}

func (s *sandbox) RemoveAll(_ context.Context, path string) error {
	return s.files.RemoveAll(path)
}

func (s *sandbox) Listen(context.Context) (*os.File, error) {
	if s.Stopped() {
		return nil, driver.ErrStopped
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.File()
}

func (s *sandbox) Busy(context.Context) (bool, error) {
	s.starting.Lock()
	defer s.starting.Unlock()
	for group, guard := range s.guards {
		pids, err := members(group)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(pids, func(pid int) bool { return pid != guard }) {
			return true, nil
		}
	}
	return false, nil
}

func (s *sandbox) Stop() {
	s.starting.Lock()
	s.end()
	s.starting.Unlock()
	s.groups.Wait()
}

func (s *sandbox) Stopped() bool {
	return s.life.Err() != nil
}
