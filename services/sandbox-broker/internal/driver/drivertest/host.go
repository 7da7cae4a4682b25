package drivertest

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

// NeedNative skips a test, with the cause, on a host that forbids native sandboxes. In CI it fails it.
func NeedNative(t testing.TB) {
	t.Helper()
	provider, id := native.New(t.TempDir(), slog.Default()), driver.ID{Tenant: "acme", Name: "probe"}
	sandbox, err := provider.Create(t.Context(), id, driver.Spec{})
	if err == nil {
		sandbox.Stop()
	}
	require.NoError(t, provider.Destroy(t.Context(), id))
	if _, unavailable := errors.AsType[*native.UnavailableError](err); unavailable && os.Getenv("CI") == "" {
		t.Skipf("no native sandbox: %v", err)
	}
	require.NoError(t, err)
}

// AsEachUser runs a test as the current user and, when that is root, as an ordinary one too.
func AsEachUser(t *testing.T, test func(*testing.T)) {
	if os.Geteuid() == 0 {
		t.Run("root", test)
	}
	t.Run("ordinary user", func(t *testing.T) {
		if os.Geteuid() != 0 {
			test(t)
			return
		}
		const ordinary = 54321
		again := Again(t)
		again.Args, again.Dir = append(again.Args, "-test.v"), "/"
		again.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
			return strings.HasPrefix(variable, "TMPDIR=") || strings.HasPrefix(variable, "GOTMPDIR=")
		})
		again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ordinary, Gid: ordinary}}
		output, err := again.CombinedOutput()
		if again.Process == nil && os.Getenv("CI") == "" {
			t.Skipf("this root cannot become another user: %v", err)
		}
		require.NoError(t, err, "%s", output)
		if strings.Contains(string(output), "--- SKIP: "+t.Name()+" ") {
			t.Skipf("%s", output)
		}
		require.Contains(t, string(output), "--- PASS: "+t.Name()+" ")
	})
}
