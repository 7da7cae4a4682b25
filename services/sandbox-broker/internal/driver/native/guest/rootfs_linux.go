package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// The folders that the guest expects on the host, from its working folder. With relative paths it
// needs no right to the folders above, and no comma in their names can upset a mount's options.
var (
	// Layers hold all that commands have written.
	Layers = []string{rootLayer, localLayer}
	// Scratch must be empty at the start.
	Scratch = []string{"work/root", "work/local", "stage"}
)

// The paths of a command's own files, as it sees them.
const (
	Script = "/mnt/script"
	Output = "/mnt/output"
)

const (
	// root is where the sandbox's "/" is put together. Every mount below it is on a folder directly
	// in it or inside another mount. Commands can rename neither, so no link that they leave can
	// redirect a later start.
	root = "stage/root"
	// base is the layer of the folders that every sandbox has. It lies over an image, and hides any
	// link or file that has the name of one.
	base = "stage/base"
	// commands is where file calls find folder.Commands. No command sees it.
	commands = "/mnt/exec"
)

// programFolders are links into /usr on most hosts, and folders of their own on the rest.
var programFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

func prepareMounts() error {
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	return mountMemory("stage", "0755")
}

func mountRoot() error {
	if err := makeBase(); err != nil {
		return err
	}
	for _, dir := range programFolders {
		if err := standIn(dir, base+dir); err != nil {
			return err
		}
	}
	return cmp.Or(mountOverlay(root, "root", base), checkFolders("/usr", "/etc", "/dev", "/mnt", "/proc"))
}

func makeBase() error {
	for _, dir := range []string{driver.Workspace, Home, "/tmp", "/var/tmp", "/etc", "/dev", "/mnt", "/proc"} {
		if err := os.MkdirAll(base+dir, 0o755); err != nil {
			return err
		}
	}
	return cmp.Or(os.Chmod(base+"/tmp", fs.ModeSticky|0o777), os.Mkdir(root, 0o755))
}

// checkFolders refuses a link where a mount is to go. Only files that were saved over another root
// file system can have one.
func checkFolders(dirs ...string) error {
	for _, dir := range dirs {
		if info, err := os.Lstat(root + dir); err != nil || !info.IsDir() {
			return fmt.Errorf("%s is not a folder in the sandbox's files; start from them with the image that they were saved with", dir)
		}
	}
	return nil
}

// standIn copies a link of the host, or makes a place on which to mount its file or folder.
func standIn(host, place string) error {
	info, err := os.Lstat(host)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return os.MkdirAll(place, 0o755)
	}
	if err := os.MkdirAll(path.Dir(place), 0o755); err != nil {
		return err
	}
	if target, err := os.Readlink(host); err == nil {
		return os.Symlink(target, place)
	}
	return os.WriteFile(place, nil, 0o644)
}

// share shows a file or folder of the host at its own path, on the place that standIn made.
func share(host string) error {
	if info, err := os.Lstat(host); err != nil || info.Mode()&fs.ModeSymlink != 0 {
		return nil
	}
	return bind(host, root+host, readOnly)
}

func mountPrograms() error {
	for _, dir := range programFolders {
		if err := share(dir); err != nil {
			return err
		}
	}
	return nil
}

func mountDev() error {
	const dev = root + "/dev"
	if err := mountMemory(dev, "0755"); err != nil {
		return err
	}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"} {
		if err := cmp.Or(standIn(device, root+device), bind(device, root+device, unix.MOUNT_ATTR_RDONLY)); err != nil {
			return err
		}
	}
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx",
	} {
		if err := os.Symlink(target, dev+"/"+name); err != nil {
			return err
		}
	}
	return cmp.Or(
		os.Mkdir(dev+"/shm", 0o755),
		os.Mkdir(dev+"/pts", 0o755),
		restrict(dev, unix.MOUNT_ATTR_RDONLY),
		mountMemory(dev+"/shm", "1777"),
		mount("devpts", dev+"/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0600"),
	)
}

// mountMnt builds the guest's own view, which confine narrows for each command.
func (s *Setup) mountMnt() error {
	if err := mountMemory(root+"/mnt", "0755"); err != nil {
		return err
	}
	return cmp.Or(
		os.Mkdir(root+driver.Attachments, 0o755),
		os.Mkdir(root+commands, 0o755),
		os.Mkdir(root+Output, 0o755),
		os.WriteFile(root+Script, nil, 0o644),
		os.WriteFile(root+launcher, s.Launcher, 0o555),
		restrict(root+"/mnt", readOnly),
		bind("."+driver.Attachments, root+driver.Attachments, writable),
		bind("."+commands, root+commands, writable),
	)
}

func mountProc() error {
	if err := mount("proc", root+"/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	// These tell of the host's boot and of its user's keys, to anyone.
	for _, name := range []string{"cmdline", "bootconfig", "keys", "key-users"} {
		if err := bind("/dev/null", root+"/proc/"+name, unix.MOUNT_ATTR_RDONLY); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

// pivot stacks the old root on the new one and detaches it, which needs no folder to put it in.
func pivot() error {
	if err := unix.Chdir(root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return cmp.Or(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}
