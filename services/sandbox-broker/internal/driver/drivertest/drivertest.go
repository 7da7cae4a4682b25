// Package drivertest is the conformance suite that every driver passes, and the helpers that
// drivers' own tests share with it.
package drivertest

import (
	"context"
	"crypto/rand"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// NewDriver returns a driver that keeps its sandboxes in dir. A remote one names its mesh after dir.
type NewDriver func(dir string) driver.Driver

// Run runs the suite.
func Run(t *testing.T, newDriver NewDriver) {
	own := listenCases
	if remote(newDriver(t.TempDir())) {
		own = remoteCases
	}
	for _, cases := range []map[string]func(*Box){commandCases, processCases, fileCases, lifeCases, own} {
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(Start(t, newDriver(t.TempDir()))) })
		}
	}
	t.Run("processes die with the broker and files do not", func(t *testing.T) { killBroker(t, newDriver) })
}

// Box is a sandbox that lasts as long as a test.
type Box struct {
	driver.Sandbox
	T      testing.TB
	Driver driver.Driver
	ID     driver.ID
	Spec   driver.Spec
}

// Start creates a sandbox.
func Start(t testing.TB, provider driver.Driver) *Box {
	t.Helper()
	return StartWith(t, provider, driver.Spec{})
}

// StartWith creates a sandbox to a spec.
func StartWith(t testing.TB, provider driver.Driver, spec driver.Spec) *Box {
	t.Helper()
	b := &Box{T: t, Spec: spec, Driver: provider, ID: driver.ID{Tenant: "acme", Name: strings.ToLower(rand.Text())}}
	var err error
	b.Sandbox, err = provider.Create(t.Context(), b.ID, b.Spec)
	require.NoError(t, err)
	t.Cleanup(func() {
		b.Stop()
		assert.NoError(t, provider.Destroy(context.Background(), b.ID))
	})
	return b
}

// Restart stops the sandbox and connects to it again.
func (b *Box) Restart() {
	b.T.Helper()
	b.Stop()
	sandbox, err := b.Driver.Connect(b.T.Context(), b.ID, b.Spec)
	require.NoError(b.T, err)
	b.Sandbox = sandbox
}

// Result is all that a command gave.
type Result struct {
	driver.Exit
	Stdout, Stderr string
	Err            error
}

// Try runs a command, by default with sh -e.
func (b *Box) Try(ctx context.Context, command driver.Command) Result {
	var stdout, stderr strings.Builder
	if command.Interpreter == nil {
		command.Interpreter = []string{"sh", "-e"}
	}
	if command.Stdout == nil {
		command.Stdout = &stdout
	}
	command.Stderr = &stderr
	exit, err := b.Exec(ctx, command)
	return Result{exit, stdout.String(), stderr.String(), err}
}

// Run runs a command that must exit with 0.
func (b *Box) Run(command driver.Command) Result {
	b.T.Helper()
	result := b.Try(b.T.Context(), command)
	require.NoError(b.T, result.Err)
	require.Zero(b.T, result.Code, "%s\n%s", command.Script, result.Stderr)
	return result
}

// Sh returns the output of a script that must succeed.
func (b *Box) Sh(script string) string {
	b.T.Helper()
	return b.Run(driver.Command{Script: script}).Stdout
}

// Begin returns once a script has written something. Its result follows.
func (b *Box) Begin(ctx context.Context, script string) <-chan Result {
	b.T.Helper()
	wrote, ended := make(chan struct{}), make(chan Result, 1)
	signal := sync.OnceFunc(func() { close(wrote) })
	go func() {
		ended <- b.Try(ctx, driver.Command{Script: script, Stdout: writerFunc(func([]byte) error { signal(); return nil })})
	}()
	select {
	case <-wrote:
	case result := <-ended:
		require.Failf(b.T, "the command ended before it began", "%+v", result)
	}
	return ended
}

// Read returns the content of a file that must exist.
func (b *Box) Read(path string) string {
	b.T.Helper()
	file, err := b.ReadFile(b.T.Context(), path)
	require.NoError(b.T, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	require.NoError(b.T, err)
	return string(content)
}

type writerFunc func([]byte) error

func (w writerFunc) Write(data []byte) (int, error) {
	return len(data), w(data)
}
