package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

const oneQuestion = "name: ask\nagents: {a: {model: held/m}}\nsteps: [{id: ask, agent: a, prompt: Go.}]\noutput: ${{ size(steps.ask.text) }}\n"

// dev is the command line of a server on ports of its own, and a client for it.
func dev(u *user) ([]string, *client.Client) {
	u.env = append(u.env, "RUNMESH_TOKEN="+meshtest.Token)
	address := reserve(u.t)
	c, err := client.Dial(address, meshtest.Token)
	require.NoError(u.t, err)
	u.t.Cleanup(func() { _ = c.Close() })
	return []string{"dev", "--grpc", address, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0"}, c
}

func startQuestion(t *testing.T, c *client.Client) string {
	_, err := c.Register(t.Context(), oneQuestion)
	require.NoError(t, err)
	run, err := c.Start(t.Context(), "ask", client.StartOptions{})
	require.NoError(t, err)
	return run.GetId()
}

func TestAPortInUseIsNamedWithItsFlag(t *testing.T) {
	u := newUser(t)
	taken := meshtest.Listen(t).Addr().String()
	for _, flag := range []string{"--http", "--grpc", "--nats"} {
		args, _ := dev(u)
		stderr := u.runmesh(1, append(args, flag, taken)...).stderr
		assert.Contains(t, stderr, "the address "+taken+" is in use; stop what is listening there, or choose another with "+flag)
		assert.Equal(t, 1, strings.Count(stderr, "\n"), stderr)
	}
}

func TestASecondServerOnAFolderIsRefusedAndTheFirstDrains(t *testing.T) {
	u := newUser(t)
	model := newHeldModel(t, func(int) map[string]any { return nil })
	u.write("runmesh.yaml", model.config()+"drain_timeout: 5m\n")
	args, c := dev(u)
	first := u.start(args...)
	first.await("is ready")
	run := startQuestion(t, c)
	model.awaitTurn(0)

	assert.Contains(t, u.runmesh(1, args...).stderr, "another runmesh is using the data folder")

	require.NoError(t, first.command.Process.Signal(syscall.SIGTERM))
	first.await("stopping")
	close(model.gate(0))
	first.end(0)

	assert.Equal(t, "8\n", u.runmesh(0, "runs", "watch", run).stdout)
	assert.Equal(t, 1, model.requestsFor(0), "the answer that came during the drain must have been kept")
}

func needSmallDisks(t *testing.T) {
	if err := exec.CommandContext(t.Context(), "unshare", "-Urm", "mount", "-t", "tmpfs", "small", t.TempDir()).Run(); err != nil {
		require.Empty(t, os.Getenv("CI"), "CI must be able to mount a small disk: %v", err)
		t.Skipf("this machine cannot mount a small disk in a user namespace: %v", err)
	}
}

func TestAFullDiskIsNamedAndLosesNothing(t *testing.T) {
	u := newUser(t)
	needSmallDisks(t)
	model := newHeldModel(t, func(int) map[string]any { return map[string]any{"content": strings.Repeat("x", 20_000)} })
	u.write("runmesh.yaml", model.config())
	disk := t.TempDir()
	args, c := dev(u)
	confined := *u
	confined.self = "unshare"
	server := confined.start(append([]string{"-Urm", "sh", "-c", `
		mount -t tmpfs -o size=64m small "$0"
		"$@" --data "$0/data"
		echo "exited with $?"
		rm "$0/filler"
		exec "$@" --data "$0/data"`, disk, u.self}, args...)...)
	server.await("is ready")
	run := startQuestion(t, c)
	model.awaitTurn(0)

	filler := fmt.Sprintf("/proc/%d/root%s/filler", server.command.Process.Pid, disk)
	require.NoError(t, os.WriteFile(filler, make([]byte, 48<<20), 0o600))
	_, err := c.Start(t.Context(), "ask", client.StartOptions{})
	assert.ErrorContains(t, err, "the server's disk is full")

	require.ErrorIs(t, os.WriteFile(filler+"2", make([]byte, 16<<20), 0o600), syscall.ENOSPC)
	close(model.gate(0))
	server.await("the disk that holds .* is full; free some space")
	assert.Equal(t, "1", server.await(`exited with (\d+)`))

	server.await("is ready")
	ended, err := c.Wait(t.Context(), run)
	require.NoError(t, err)
	assert.Equal(t, "20008", ended.GetOutput().GetText())
}

const commandsAroundAQuestion = `
name: ask
agents: {a: {model: held/m}}
steps:
  - {id: before, run: printf kept > file}
  - {id: ask, agent: a, prompt: Go.}
  - {id: after, run: 'cp file "$RUNMESH_OUTPUT"; cat file'}
output: ${{ steps.after.stdout }}
`

func TestAStartedRunsCommandsOutlastAFullDisk(t *testing.T) {
	u := newUser(t)
	needSmallDisks(t)
	model := newHeldModel(t, func(int) map[string]any { return nil })
	u.write("runmesh.yaml", model.config()+"sandboxes: {default: local, allow_local: true}\n")
	disk := t.TempDir()
	args, c := dev(u)
	confined := *u
	confined.self = "unshare"
	// The sandboxes have a disk of their own, so that it can fill while NATS goes on.
	server := confined.start(append([]string{"-Urm", "sh", "-ec", `
		mount -t tmpfs -o size=64m small "$0"
		mkdir -p "$0/data/sandbox-broker"
		mount -t tmpfs -o size=4m smaller "$0/data/sandbox-broker"
		exec "$@" --data "$0/data"`, disk, u.self}, args...)...)
	server.await("is ready")
	_, err := c.Register(t.Context(), commandsAroundAQuestion)
	require.NoError(t, err)
	run, err := c.Start(t.Context(), "ask", client.StartOptions{})
	require.NoError(t, err)
	model.awaitTurn(0)

	disk = fmt.Sprintf("/proc/%d/root%s", server.command.Process.Pid, disk)
	require.NoError(t, os.WriteFile(disk+"/filler", make([]byte, 48<<20), 0o600))
	filler := disk + "/data/sandbox-broker/filler"
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 5<<20), 0o600), syscall.ENOSPC)
	close(model.gate(0))
	server.await("the sandbox-broker's disk is full; free some space")
	require.NoError(t, os.Remove(filler))

	ended, err := c.Wait(t.Context(), run.GetId())
	require.NoError(t, err)
	assert.Equal(t, `"kept"`, ended.GetOutput().GetText(), "%v", ended)
}
