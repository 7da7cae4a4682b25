package drivertest

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

var lifeCases = map[string]func(*Box){
	"files last across a stop": func(b *Box) {
		b.Sh(`echo 1 > a; echo 2 > "$HOME/b"; echo 3 > "$TMPDIR/c"; mkdir locked; chmod 000 locked`)
		require.NoError(b.T, b.Sync(b.T.Context(), time.Time{}))
		b.Restart()
		assert.Equal(b.T, "1\n2\n3\n", b.Sh(`cat a "$HOME/b" "$TMPDIR/c"`))
	},
	"a sandbox is busy for as long as a background process runs": func(b *Box) {
		idle := func() bool {
			busy, err := b.Busy(b.T.Context())
			return assert.NoError(b.T, err) && !busy
		}
		b.Sh("mkfifo gate")
		assert.True(b.T, idle())
		b.Sh("cat gate &")
		assert.False(b.T, idle())
		b.Sh("echo > gate")
		assert.Eventually(b.T, idle, time.Minute, 2*time.Millisecond)
	},
	"stopping ends every process and every command": func(b *Box) {
		background, foreground := newSleeper(), newSleeper()
		b.Sh(string(background) + " &")
		ended := b.Begin(b.T.Context(), "echo ready; "+string(foreground))
		background.await(b.T, true)
		foreground.await(b.T, true)
		assert.False(b.T, b.Stopped())
		b.Stop()
		assert.True(b.T, b.Stopped())
		assert.ErrorIs(b.T, (<-ended).Err, driver.ErrStopped)
		assert.ErrorIs(b.T, b.Try(b.T.Context(), driver.Command{}).Err, driver.ErrStopped)
		background.await(b.T, false)
		foreground.await(b.T, false)
	},
	"sandboxes have their own files, and are listed until destroyed": func(b *Box) {
		ctx, other := b.T.Context(), Start(b.T, b.Driver)
		b.Sh("mkdir -p a/b; touch a/b/file; chmod 000 a/b a .")
		assert.Empty(b.T, other.Sh("ls -A"))
		listed, err := b.Driver.List(ctx)
		require.NoError(b.T, err)
		assert.ElementsMatch(b.T, []driver.ID{b.ID, other.ID}, listed)

		b.Stop()
		require.NoError(b.T, b.Driver.Destroy(ctx, b.ID))
		require.NoError(b.T, b.Driver.Destroy(ctx, b.ID))
		listed, err = b.Driver.List(ctx)
		require.NoError(b.T, err)
		assert.Equal(b.T, []driver.ID{other.ID}, listed)
		_, err = b.Driver.Connect(ctx, b.ID, driver.Spec{})
		assert.ErrorIs(b.T, err, driver.ErrNotFound)
	},
}

// killBroker runs itself again in another process, which plays the broker. A remote sandbox's
// processes last until the next Connect.
func killBroker(t *testing.T, newDriver NewDriver) {
	id := driver.ID{Tenant: "acme", Name: "orphan"}
	if dir := os.Getenv("DRIVERTEST_DIR"); dir != "" {
		sandbox, err := newDriver(dir).Create(t.Context(), id, driver.Spec{})
		require.NoError(t, err)
		b := &Box{Sandbox: sandbox, T: t}
		b.Sh("echo kept > file; " + os.Getenv("DRIVERTEST_BACKGROUND") + " &")
		b.Begin(t.Context(), "echo ready; "+os.Getenv("DRIVERTEST_FOREGROUND"))
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}

	dir, background, foreground := t.TempDir(), newSleeper(), newSleeper()
	broker := Again(t)
	broker.Env = append(os.Environ(), "DRIVERTEST_DIR="+dir, "DRIVERTEST_BACKGROUND="+string(background), "DRIVERTEST_FOREGROUND="+string(foreground))
	_, err := broker.StdinPipe()
	require.NoError(t, err)
	output, err := broker.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, broker.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	require.Equal(t, "ready\n", line)
	background.await(t, true)
	foreground.await(t, true)

	require.NoError(t, broker.Process.Kill())
	_ = broker.Wait()
	provider := newDriver(dir)
	if !remote(provider) {
		background.await(t, false)
		foreground.await(t, false)
	}

	sandbox, err := provider.Connect(t.Context(), id, driver.Spec{})
	require.NoError(t, err)
	background.await(t, false)
	foreground.await(t, false)
	assert.Equal(t, "kept\n", (&Box{Sandbox: sandbox, T: t}).Sh("cat file"))
	sandbox.Stop()
	require.NoError(t, provider.Destroy(t.Context(), id))
}

// Again returns a command that runs this one test in a new process.
func Again(t *testing.T) *exec.Cmd {
	// This path works for any user, whatever folder the binary is in.
	self := "/proc/self/exe"
	if _, err := os.Stat(self); err != nil {
		self = os.Args[0]
	}
	return exec.CommandContext(t.Context(), self, "-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^")+"$")
}

// sleeper is a command line that only one process of the host has.
type sleeper string

func newSleeper() sleeper {
	return sleeper(fmt.Sprintf("sleep 600.%09d", rand.IntN(1e9)))
}

func (s sleeper) await(t testing.TB, running bool) {
	t.Helper()
	require.Eventually(t, func() bool { return s.running() == running }, time.Minute, 2*time.Millisecond, "%s running: %v", s, running)
}

func (s sleeper) running() bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	if len(paths) == 0 {
		all, _ := exec.Command("ps", "-A", "-o", "args").Output()
		return strings.Contains(string(all), string(s))
	}
	for _, path := range paths {
		if args, _ := os.ReadFile(path); strings.ReplaceAll(string(args), "\x00", " ") == string(s)+" " {
			return true
		}
	}
	return false
}
