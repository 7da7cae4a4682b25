package native

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native/guest"
)

func TestAFailureToStartIsGivenItsCauseAndFix(t *testing.T) {
	launching := func(errno unix.Errno) error {
		return &os.PathError{Op: "fork/exec", Path: "/proc/self/exe", Err: errno}
	}
	inside := func(step guest.Step, errno unix.Errno) error { return &guest.Error{Step: step, Errno: errno} }
	for _, test := range []struct {
		err           error
		file, content string
		cause, fix    string
	}{
		{launching(unix.ENOSPC), "sys/user/max_user_namespaces", "0\n", "max_user_namespaces is 0", "sysctl -w user.max_user_namespaces="},
		{launching(unix.EPERM), "sys/kernel/unprivileged_userns_clone", "0\n", "userns_clone is 0", "unprivileged_userns_clone=1"},
		{launching(unix.EPERM), "self/status", "Name:\tx\nSeccomp:\t2\n", "Docker's default profile", "seccomp=unconfined"},
		{inside("any", unix.EACCES), "sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "Ubuntu 24.04", "deploy/apparmor/runmesh"},
		{inside("any", unix.EACCES), "self/attr/current", "docker-default (enforce)\n", "Docker's AppArmor", "apparmor=unconfined"},
		{inside("any", unix.EINVAL), "sys/kernel/osrelease", "5.4.0-216-generic\n", "5.4.0-216-generic is too old", "5.12"},
		{inside(guest.StepRoot, unix.EINVAL), "sys/kernel/osrelease", "6.1.0\n", "cannot be the upper layer", "--data"},
		{inside(guest.StepRoot, unix.ENODEV), "other", "", "no overlayfs", "modprobe"},
		{inside(guest.StepLocal, unix.EINVAL), "other", "", "below /usr/local", "elsewhere"},
		{inside(guest.StepProc, unix.EPERM), "other", "", "/proc are masked", "systempaths=unconfined"},
		{launching(unix.EPERM), "other", "", "forbids user namespaces", "dmesg"},
	} {
		t.Run(test.cause, func(t *testing.T) {
			h := host{proc: fstest.MapFS{test.file: {Data: []byte(test.content)}}}
			var unavailable *UnavailableError
			require.ErrorAs(t, h.explain(test.err), &unavailable)
			assert.Contains(t, unavailable.Cause, test.cause)
			assert.Contains(t, unavailable.Fix, test.fix)
		})
	}

	assert.ErrorContains(t, explainFolder(&os.PathError{Op: "lchown", Err: unix.EINVAL}), "as an ordinary user")
	full := inside(guest.StepRoot, unix.ENOSPC)
	assert.Same(t, full, host{proc: fstest.MapFS{}}.explain(full), "a full disk is not a limit on namespaces")
}
