package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

func TestASandboxsFilesAreKept(t *testing.T) {
	f := newFiling(t)
	t.Run("snapshots by name, version and run", f.snapshots)
	t.Run("own sandboxes", f.ownSandboxes)
	t.Run("a waiting run is parked", f.parking)
	t.Run("a broker with an empty disk goes on from the checkpoint", f.lostDisk)
}

func (f *filing) leaveSnapshot(t *testing.T, version, word string, options client.StartOptions) string {
	mustRegister(t, f.Client, "name: base\nversion: %q\nsandbox: {snapshot: true}\nsteps: [{id: a, run: cat > word, stdin: '${{ input.word }}'}]", version)
	options.Input = map[string]string{"word": word}
	run, err := f.StartAndWait(f.ctx, "base@"+version, options, nil)
	require.NoError(t, err)
	return run.GetId()
}

func (f *filing) wordFrom(ref string) (word string, err error) {
	if _, err := f.Register(f.ctx, fmt.Sprintf("name: w\nsandbox: {from: %q}\nsteps: [{id: a, run: cat word}]\noutput: ${{ steps.a.stdout }}", ref)); err != nil {
		return "", err
	}
	_, err = f.StartAndWait(f.ctx, "w", client.StartOptions{}, &word)
	return word, err
}

func (f *filing) snapshots(t *testing.T) {
	first := f.leaveSnapshot(t, "1.0", "first", client.StartOptions{})
	second := f.leaveSnapshot(t, "1.0", "second", client.StartOptions{})
	third := f.leaveSnapshot(t, "2", "third", client.StartOptions{})
	f.leaveSnapshot(t, "2", "unwanted", client.StartOptions{Snapshot: new(false)})
	mustRegister(t, f.Client, "name: base\nsandbox: {snapshot: true}\nsteps: [{id: a, run: echo failed > word; false}]")
	_, err := f.StartAndWait(f.ctx, "base", client.StartOptions{}, nil)
	require.Error(t, err)

	var ids []string
	for snapshot, err := range f.Snapshots(f.ctx, "base") {
		require.NoError(t, err)
		ids = append(ids, snapshot.GetId())
	}
	assert.Equal(t, []string{first, second, third}, ids)
	_, page := f.rest(t, "GET", "/v1/snapshots?pageSize=2", "")
	assert.NotContains(t, page, third)
	assert.Regexp(t, `"nextPageToken":"\d+"`, page)

	require.NoError(t, f.Delete(f.ctx, first))
	for ref, want := range map[string]string{"base": "third", "base@1.0": "second", first: "first"} {
		word, err := f.wordFrom(ref)
		require.NoError(t, err)
		assert.Equal(t, want, word, ref)
	}

	heir := f.sandbox(t, &sandboxv1.CreateSandboxRequest{From: "base"})
	require.NoError(t, f.DeleteSnapshot(f.ctx, third))
	assert.Equal(t, codes.NotFound, status.Code(f.DeleteSnapshot(f.ctx, third)))
	assert.Equal(t, "third", f.sh(t, heir, "cat word"))
	word, err := f.wordFrom("base")
	require.NoError(t, err)
	assert.Equal(t, "second", word)
	_, err = f.wordFrom("base@2")
	assert.ErrorContains(t, err, `sandbox.from: there is no snapshot "base@2"`)
}

func (f *filing) ownSandboxes(t *testing.T) {
	var output struct {
		Copies []struct{ Stdout string }
		Shared string
	}
	f.finish(t, `
steps:
  - {id: seed, run: echo seed > file}
  - id: each
    map: [a, b]
    do: [{id: add, sandbox: own, run: "echo $ITEM >> file; cat file", env: {ITEM: "${{ item }}"}}]
  - {id: after, run: cat file}
output: {copies: "${{ steps.each }}", shared: "${{ steps.after.stdout }}"}`, &output)
	assert.Equal(t, `{[{seed
a
} {seed
b
}] seed
}`, fmt.Sprint(output))
}

// pausing starts a run that runs one script, waits for a signal, and gives the output of another.
func (f *filing) pausing(t *testing.T, sandbox, before, after, awaited string) (resume func() (string, error)) {
	mustRegister(t, f.Client, "name: w\nsandbox: %s\nsteps: [{id: a, run: %q}, {id: gap, wait: {event: go}}, {id: b, run: %q}]\noutput: ${{ steps.b.stdout }}",
		sandbox, before, after)
	run, err := f.Start(f.ctx, "w", client.StartOptions{})
	require.NoError(t, err)
	for _, err := range f.Watch(f.ctx, run.GetId(), client.WatchOptions{Types: []string{awaited}}) {
		require.NoError(t, err)
		break
	}
	return func() (string, error) {
		_, err := f.Signal(f.ctx, run.GetId(), "go", client.SignalOptions{})
		require.NoError(t, err)
		ended, err := f.Wait(f.ctx, run.GetId())
		require.NoError(t, err)
		if ended.GetError() != nil {
			return "", &client.RunError{Run: ended}
		}
		return ended.GetOutput().GetText(), nil
	}
}

func (f *filing) parking(t *testing.T) {
	resume := f.pausing(t, "{park_after: 10ms}", "echo kept > file; sleep 600 &", "cat file", "sandbox.parked")
	require.Eventually(t, func() bool {
		providers, err := f.SandboxProviders(f.ctx)
		return err == nil && !slices.ContainsFunc(providers, func(p *sandboxv1.SandboxProvider) bool { return p.GetRunning() > 0 })
	}, time.Minute, 10*time.Millisecond, "a background process must not keep it running")
	output, err := resume()
	require.NoError(t, err)
	assert.Equal(t, `"kept\n"`, output)
}

func (f *filing) lostDisk(t *testing.T) {
	saved := f.pausing(t, "{}", "echo kept > file", "cat file", "step.completed")
	unsaved := f.pausing(t, "{checkpoints: false}", "echo kept > file", "cat file", "step.completed")
	f.running[mesh.SandboxBroker].terminate()
	f.running[mesh.SandboxBroker].end(0)
	folders, err := filepath.Glob(filepath.Join(f.u.data(), "*", "sandboxes"))
	require.NoError(t, err)
	require.Len(t, folders, 1)
	require.NoError(t, os.Rename(folders[0], folders[0]+".lost"))
	f.start(mesh.SandboxBroker)

	output, err := saved()
	require.NoError(t, err)
	assert.Equal(t, `"kept\n"`, output)
	_, err = unsaved()
	assert.ErrorContains(t, err, "no checkpoint has")
}

func TestRegisterBuildsBasesFirst(t *testing.T) {
	u := newUser(t)
	u.write("runmesh.yaml", anyMachine)
	u.write("setup/a.yaml", "name: tools\nversion: v1\nsandbox: {from: base}\nsteps: [{id: a, run: echo tools >> layers}]")
	u.write("setup/b.yaml", "name: base\nsteps: [{id: a, run: echo base > layers}]")
	u.write("use.yaml", "name: use\nsandbox: {from: tools@v1}\nsteps: [{id: a, run: cat layers}]\noutput: ${{ steps.a.stdout }}")
	assert.Contains(t, u.runmesh(0, "register", "--build", "setup").stdout, "sandbox: {from: tools@v1}")
	assert.Equal(t, `"base\ntools\n"`+"\n", u.runmesh(0, "run", "use.yaml", "--snapshot").stdout)

	rows := strings.Split(strings.TrimSpace(u.runmesh(0, "snapshots", "list").stdout), "\n")
	require.Len(t, rows, 4)
	assert.Contains(t, rows[2], "tools@v1")
	u.runmesh(0, "snapshots", "delete", strings.Fields(rows[2])[0])
	assert.Contains(t, u.runmesh(1, "run", "use.yaml").stderr, "there is no snapshot")

	u.write("broken.yaml", "name: broken\nsteps: [{id: a, run: exit 9}]")
	both := u.runmesh(1, "register", "--build", "broken.yaml", "setup/b.yaml")
	assert.Contains(t, both.stderr, "step a failed")
	assert.Contains(t, both.stdout, "sandbox: {from: base}")
}
