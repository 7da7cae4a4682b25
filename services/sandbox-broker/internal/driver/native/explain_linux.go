package native

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native/guest"
)

// The kernel must have mount_setattr, and overlayfs for ordinary users.
const oldestMajor, oldestMinor = 5, 12

const dockerFix = "start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`"

// host is what can tell why a sandbox did not start.
type host struct {
	proc fs.FS
	root bool
}

func thisHost() host {
	return host{os.DirFS("/proc"), os.Geteuid() == 0}
}

// explainFolder does the same as explain for a failure to ready a sandbox's folder.
func explainFolder(err error) error {
	failure, ok := errors.AsType[*fs.PathError](err)
	if !ok || failure.Op != "lchown" || !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.EPERM) {
		return err
	}
	return &UnavailableError{
		Cause: fmt.Sprintf("a root broker runs sandboxes as user %d, and this root cannot act as that user (%v)", stranger, err),
		Fix:   "run the sandbox-broker as an ordinary user, or in a container that has 65,536 ids and CAP_CHOWN",
	}
}

// explain returns the cause and the fix of a failure to start, or else the failure itself. The
// kernel's error alone does not tell, since most causes give EPERM.
func (h host) explain(err error) error {
	var step guest.Step
	if inside, ok := errors.AsType[*guest.Error](err); ok {
		step = inside.Step
	}
	cause, fix := h.explainKernel()
	switch {
	case cause != "":
	case step == "" && errors.Is(err, unix.ENOSPC):
		cause = "the host's limit on namespaces is reached: user.max_user_namespaces is " + h.read("sys/user/max_user_namespaces")
		fix = "raise it, as in `sudo sysctl -w user.max_user_namespaces=15000`, and any other user.max_*_namespaces that is low"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ENOSYS):
		cause, fix = h.explainRefusal(step)
	case step == guest.StepRoot && errors.Is(err, unix.ENODEV):
		cause, fix = "the kernel has no overlayfs", "run `sudo modprobe overlay`"
	case step == guest.StepRoot && (errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EROFS)):
		cause = "the data folder's file system cannot be the upper layer of an overlay"
		fix = "move the data folder (--data) to ext4, XFS or Btrfs with free space; in a container, to a volume"
	case step == guest.StepLocal && errors.Is(err, unix.EINVAL):
		cause, fix = "something is mounted below /usr/local, so that cannot be a layer of an overlay", "mount it elsewhere"
	}
	if cause == "" {
		return err
	}
	return &UnavailableError{Cause: fmt.Sprintf("%s (%v)", cause, err), Fix: fix}
}

func (h host) explainKernel() (cause, fix string) {
	release := h.read("sys/kernel/osrelease")
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err != nil || major > oldestMajor || major == oldestMajor && minor >= oldestMinor {
		return "", ""
	}
	return "Linux " + release + " is too old", fmt.Sprintf("upgrade to Linux %d.%d or later", oldestMajor, oldestMinor)
}

func (h host) explainRefusal(step guest.Step) (cause, fix string) {
	switch {
	case step == guest.StepProc:
		return "parts of /proc are masked, as in a container, so the kernel refuses a new one", dockerFix
	case step == "" && strings.Contains(h.read("self/status"), "Seccomp:\t2"):
		return "a seccomp filter, such as Docker's default profile, forbids user namespaces",
			dockerFix + "; under systemd, leave RestrictNamespaces and SystemCallFilter unset"
	case strings.HasPrefix(h.read("self/attr/current"), "docker-default"):
		return "Docker's AppArmor profile forbids mounts", dockerFix
	case !h.root && h.read("sys/kernel/unprivileged_userns_clone") == "0":
		return "kernel.unprivileged_userns_clone is 0, which forbids user namespaces",
			"run `sudo sysctl -w kernel.unprivileged_userns_clone=1`"
	case h.read("sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces, as it does from Ubuntu 24.04 on",
			"put the binary's path in deploy/apparmor/runmesh, copy that to /etc/apparmor.d/, and run `sudo apparmor_parser -r /etc/apparmor.d/runmesh`"
	default:
		return "the host forbids user namespaces, or mounts inside them",
			"look for a chroot, or a refusal by SELinux or AppArmor in `sudo dmesg`"
	}
}

func (h host) read(name string) string {
	content, _ := fs.ReadFile(h.proc, name)
	return strings.TrimSpace(string(content))
}
