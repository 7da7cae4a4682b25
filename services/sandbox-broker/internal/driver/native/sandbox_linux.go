package native

import (
	"context"
	"io"
	"maps"
	"os"
	"sync"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/folder"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native/cgroup"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native/guest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/stdio"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/image"
)

const errNoImages = driver.UnsupportedError("this driver was given no place for images, so it cannot use sandbox.image")

var places = driver.Places{
	Path: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	Home: guest.Home, Temp: "/tmp", Attachments: driver.Attachments, Output: guest.Output,
}

type sandbox struct {
	*guest.Client
	*folder.Folder
	// image is zero for a sandbox that sees the host's programs.
	image   image.Image
	process *os.Process
	// life ends once the guest is gone, and with it every process of the sandbox.
	life context.Context
	// disk is nil with no such limit.
	disk *diskLimit

	// mu orders the setting of group and the guest's end, either of which can come first.
	mu    sync.Mutex
	group *cgroup.Group
	gone  bool
}

// Create implements driver.Driver.
func (d Driver) Create(ctx context.Context, id driver.ID, spec driver.Spec) (driver.Sandbox, error) {
	// The image is noted first, so that no crash leaves the files without it.
	root, err := d.holdImage(ctx, id, spec.Image)
	if err != nil {
		return nil, err
	}
	if root == nil && spec.From == "" && spec.Limits.Disk == 0 {
		defer d.pool.refill()
		if spare := d.takeSpare(id); spare != nil {
			return spare.joinGroup(d, spec.Limits)
		}
	}
	var home *folder.Folder
	if spec.From == "" {
		home, err = d.Begin(id)
	} else {
		home, err = d.Restore(ctx, id, spec.From)
	}
	if err != nil {
		return nil, explainFolder(err)
	}
	return d.start(ctx, home, root, spec.Limits)
}

// Connect implements driver.Driver.
func (d Driver) Connect(ctx context.Context, id driver.ID, spec driver.Spec) (driver.Sandbox, error) {
	home, err := d.Open(id)
	if err != nil {
		return nil, explainFolder(err)
	}
	var root *image.Image
	if d.images != nil {
		if root, err = d.images.Held(ctx, id); err != nil {
			return nil, err
		}
	}
	return d.start(ctx, home, root, spec.Limits)
}

func (d Driver) holdImage(ctx context.Context, id driver.ID, name string) (*image.Image, error) {
	switch {
	case d.images == nil && name == "":
		return nil, nil
	case d.images == nil:
		return nil, errNoImages
	case name == "":
		return nil, d.images.Release(id)
	}
	return d.images.Hold(ctx, id, name)
}

func (d Driver) start(ctx context.Context, home *folder.Folder, root *image.Image, limits driver.Limits) (driver.Sandbox, error) {
	s, err := d.boot(ctx, home, root, limits.Disk)
	if err != nil {
		return nil, err
	}
	return s.joinGroup(d, limits)
}

func (s *sandbox) Exec(ctx context.Context, command driver.Command) (driver.Exit, error) {
	if err := command.Check(); err != nil {
		return driver.Exit{}, err
	}
	return s.Folder.Exec(command.Script, func(script, output string) (int, error) {
		process := guest.Process{
			Interpreter: command.Interpreter, Env: s.variables(command), Dir: command.WorkDir(),
			Script: "/" + script, Output: "/" + output, Sweep: command.Sweep,
		}
		return stdio.Run(ctx, s.life, command, func(ctx context.Context, files [3]*os.File) (int, error) {
			// Writing to /dev/stderr opens the pipe again, as a user who may not be its owner.
			for _, file := range files {
				if err := file.Chmod(0o666); err != nil {
					return 0, err
				}
			}
			return s.disk.bound(func() (int, error) {
				return s.nameLimit(func() (int, error) { return s.Run(ctx, process, files, s.group.Procs) })
			})
		})
	})
}

// variables puts the image's between the driver's and the command's.
func (s *sandbox) variables(command driver.Command) map[string]string {
	env := map[string]string{}
	maps.Copy(env, s.image.Env)
	maps.Copy(env, command.Env)
	command.Env = env
	return command.Variables(places)
}

func (s *sandbox) WriteFile(ctx context.Context, path string, content io.Reader) error {
	content, err := s.disk.admit(ctx, path, content)
	if err != nil {
		return err
	}
	defer s.disk.written()
	return s.Client.WriteFile(ctx, path, content)
}

func (s *sandbox) Save(ctx context.Context) (driver.Saved, error) {
	saved, err := s.Folder.Save(ctx)
	saved.Image = s.image.Name
	return saved, err
}

func (s *sandbox) Stop() {
	_ = s.process.Kill()
	<-s.life.Done()
}

func (s *sandbox) Stopped() bool {
	return s.life.Err() != nil
}
