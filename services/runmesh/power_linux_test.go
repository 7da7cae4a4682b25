package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

var powerCuts = flag.Int("power-cuts", 0, "cut the power so many times under a mesh, which takes root and a loop device")

// disk is an ext4 file system on a loop device.
type disk struct {
	u          *user
	image, dir string
}

func newDisk(u *user) *disk {
	d := &disk{u, filepath.Join(u.dir, "image"), u.t.TempDir()}
	u.exec(0, "mkfs.ext4", "-q", d.image, "1G")
	d.mount()
	u.t.Cleanup(func() { _ = unix.Unmount(d.dir, unix.MNT_DETACH) })
	return d
}

// mount keeps ext4 from committing by itself.
func (d *disk) mount() {
	d.u.exec(0, "mount", "-o", "loop,commit=600", d.image, d.dir)
}

// cutPower stops every write to the disk at once, and so throws away all that was not synced.
func (d *disk) cutPower() {
	const shutdown, noLogFlush = 0x8004587d, 2
	root, err := os.Open(d.dir)
	require.NoError(d.u.t, err)
	defer root.Close()
	require.NoError(d.u.t, unix.IoctlSetPointerInt(int(root.Fd()), shutdown, noLogFlush))
}

// reboot mounts a copy, since a sandbox that is still dying may hold the first.
func (d *disk) reboot() {
	require.NoError(d.u.t, unix.Unmount(d.dir, unix.MNT_DETACH))
	d.u.exec(0, "cp", "--sparse=always", d.image, d.image+"+")
	require.NoError(d.u.t, os.Remove(d.image))
	d.image += "+"
	d.mount()
}

// shown has each event that a watcher was given, by run.
type shown struct {
	sync.Mutex
	events map[string][]*eventv1.Event
}

// Each pass leaves a file and checks that those before it are there. One that is cut off may be repeated.
const tallyWorkflow = `
name: tally-%[1]v
sandbox: {checkpoints: %[1]v}
steps:
  - id: passes
    loop: {times: 12}
    do:
      - id: pass
        on_interrupt: retry
        env: {N: "${{ string(pass.index) }}"}
        run: 'i=0; while [ $i -lt $N ]; do [ "$(cat d/$i)" = $i ] || exit 1; i=$((i+1)); done; mkdir -p d; echo $N > d/$N'
output: whole
`

func TestAPowerCutLosesNoAcknowledgedCommitAndNoFinishedCommandsFiles(t *testing.T) {
	if *powerCuts == 0 {
		t.Skip("make test-power runs this")
	}
	u := newUser(t)
	u.configure("")
	d := newDisk(u)
	u = u.on(filepath.Join(d.dir, "data"))
	seen := &shown{events: map[string][]*eventv1.Event{}}
	for cut := range *powerCuts {
		server, _, c := startDev(u)
		seen.check(t, c)
		ctx, cancel := context.WithCancel(t.Context())
		completions := make(chan struct{}, 10_000)
		var load sync.WaitGroup
		for i := range 4 {
			mustRegister(t, c, tallyWorkflow, i%2 == 0)
			load.Go(func() { seen.watchRuns(ctx, c, fmt.Sprint("tally-", i%2 == 0), completions) })
		}
		for range 20 + 17*cut {
			<-completions
		}
		unsynced := filepath.Join(d.dir, "unsynced")
		require.NoError(t, os.WriteFile(unsynced, []byte("lost"), 0o600))
		d.cutPower()
		_ = server.command.Process.Kill()
		_ = server.command.Wait()
		cancel()
		load.Wait()
		d.reboot()
		left, _ := os.ReadFile(unsynced)
		require.Empty(t, left, "the cut threw nothing away")
	}
	_, _, c := startDev(u)
	t.Logf("%d runs and %d events outlived %d cuts", len(seen.events), seen.check(t, c), *powerCuts)
}

func (s *shown) watchRuns(ctx context.Context, c *client.Client, workflow string, completions chan<- struct{}) {
	for range 100 {
		run, err := c.Start(ctx, workflow, client.StartOptions{})
		if err != nil {
			return
		}
		var events []*eventv1.Event
		for e, err := range c.Watch(ctx, run.GetId(), client.WatchOptions{}) {
			if err == nil && e.Seq != nil {
				events = append(events, e)
			}
			if e.GetSandboxCommandCompleted() != nil {
				completions <- struct{}{}
			}
		}
		s.Lock()
		s.events[run.GetId()] = events
		s.Unlock()
	}
}

// check has every run go to its end, and returns how many events it compared.
func (s *shown) check(t *testing.T, c *client.Client) (count int) {
	for id, before := range s.events {
		var last *eventv1.Event
		for e, err := range c.Watch(t.Context(), id, client.WatchOptions{}) {
			require.NoError(t, err)
			if last = e; e.Seq != nil && int(e.GetSeq()) <= len(before) {
				require.True(t, proto.Equal(before[e.GetSeq()-1], e), "the event %d of %s has changed", e.GetSeq(), id)
				count++
			}
		}
		require.Equal(t, `"whole"`, last.GetRunCompleted().GetOutput().GetText(), "%v", last)
	}
	return count
}
