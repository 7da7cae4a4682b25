package docker_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/docker"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/docker/dockertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

func TestMain(m *testing.M) { dockertest.Main(m) }

var (
	run      = driver.ID{Tenant: "acme", Name: "run"}
	allowAll = &driver.Network{Allow: []driver.HostRule{{Host: "*"}}}
)

// rig is a mesh of its own on a daemon.
type rig struct {
	*testing.T
	daemon   dockertest.Daemon
	settings config.Docker
	mesh     string
}

// onEach runs a test on Docker, on Docker with gVisor, and on Podman.
func onEach(t *testing.T, test func(rig)) {
	for _, engine := range []struct {
		name, runtime string
		start         func(testing.TB) dockertest.Daemon
	}{{"docker", "", dockertest.Docker}, {"runsc", "runsc", dockertest.Docker}, {"podman", "", dockertest.Podman}} {
		t.Run(engine.name, func(t *testing.T) {
			daemon := engine.start(t)
			test(rig{t, daemon, config.Docker{Host: daemon.Host, Image: dockertest.Image, Runtime: engine.runtime}, t.TempDir()})
		})
	}
}

func (r rig) driver() *hosted.Driver {
	d, err := docker.New(&r.settings, r.mesh, slog.Default())
	require.NoError(r, err)
	return d
}

func (r rig) start(spec driver.Spec) *drivertest.Box {
	r.Helper()
	return drivertest.StartWith(r.T, r.driver(), spec)
}

// refusal returns why a sandbox does not start, and checks that nothing is left of it.
func (r rig) refusal(spec driver.Spec) error {
	r.Helper()
	before := r.containers()
	_, err := r.driver().Create(r.Context(), run, spec)
	require.Error(r, err)
	assert.Len(r, r.containers(), len(before))
	return err
}

func (r rig) containers() []container.Summary {
	listed, err := r.daemon.ContainerList(r.Context(), client.ContainerListOptions{All: true})
	require.NoError(r, err)
	return listed.Items
}

func (r rig) container(box *drivertest.Box) string {
	all := r.containers()
	i := slices.IndexFunc(all, func(found container.Summary) bool { return found.Labels[hosted.NameTag] == box.ID.Name })
	require.NotEqual(r, -1, i)
	return all[i].ID
}

func TestConformance(t *testing.T) {
	onEach(t, func(r rig) {
		drivertest.Run(r.T, func(dir string) driver.Driver {
			r.mesh = dir
			return r.driver()
		})
	})
}

func TestOnlyTheMeshsOwnContainersAreListedAndDeleted(t *testing.T) {
	onEach(t, func(r rig) {
		other := r
		other.mesh += "-other"
		theirs := other.start(driver.Spec{})
		for _, labels := range []hosted.Tags{
			{hosted.TenantTag: theirs.ID.Tenant, hosted.NameTag: theirs.ID.Name},
			// These are what a container inherits from a snapshot.
			{hosted.MeshTag: r.mesh, hosted.TenantTag: theirs.ID.Tenant, hosted.NameTag: theirs.ID.Name},
		} {
			_, err := r.daemon.ContainerCreate(r.Context(), client.ContainerCreateOptions{
				Config: &container.Config{Image: dockertest.Image, Cmd: []string{"true"}, Labels: labels},
			})
			require.NoError(r, err)
		}
		before := len(r.containers())

		listed, err := r.driver().List(r.Context())
		require.NoError(r, err)
		assert.Empty(r, listed)
		_, err = r.driver().Connect(r.Context(), theirs.ID, driver.Spec{})
		require.ErrorIs(r, err, driver.ErrNotFound)
		require.NoError(r, r.driver().Destroy(r.Context(), theirs.ID))
		assert.Len(r, r.containers(), before)
		theirs.Sh("true")
	})
}

func TestAContainerThatIsKilledComesBackWithItsFiles(t *testing.T) {
	onEach(t, func(r rig) {
		box := r.start(driver.Spec{})
		ended := box.Begin(r.Context(), "echo kept > file; echo ready; sleep 600")
		_, err := r.daemon.ContainerKill(r.Context(), r.container(box), client.ContainerKillOptions{Signal: "KILL"})
		require.NoError(r, err)
		require.ErrorIs(r, (<-ended).Err, driver.ErrStopped)
		box.Restart()
		assert.Equal(r, "kept\n", box.Sh("cat file"))
	})
}

func TestStoppingEndsTheContainer(t *testing.T) {
	onEach(t, func(r rig) {
		box := r.start(driver.Spec{})
		ended := box.Begin(r.Context(), "trap '' TERM; sleep 600 & echo ready; sleep 600")
		box.Stop()
		require.ErrorIs(r, (<-ended).Err, driver.ErrStopped)
		found, err := r.daemon.ContainerInspect(r.Context(), r.container(box), client.ContainerInspectOptions{})
		require.NoError(r, err)
		assert.False(r, found.Container.State.Running)
	})
}

func TestUnreadInputLosesNoOutput(t *testing.T) {
	onEach(t, func(r rig) {
		box := r.start(driver.Spec{})
		for range 15 {
			input := strings.NewReader(strings.Repeat("x", 4<<20))
			require.Equal(r, 100_000, len(box.Run(driver.Command{Script: "head -c 100000 /dev/zero", Stdin: input}).Stdout)) //nolint:testifylint // Len would print it.
		}
	})
}

func TestAContainerEndsWithItsBroker(t *testing.T) {
	onEach(t, func(r rig) {
		if mesh := os.Getenv("MESH"); mesh != "" {
			r.mesh = mesh
			_, err := r.driver().Create(r.Context(), run, driver.Spec{})
			require.NoError(r, err)
			return
		}
		broker := drivertest.Again(r.T)
		broker.Env = append(os.Environ(), "MESH="+r.mesh)
		output, err := broker.CombinedOutput()
		require.NoError(r, err, "%s", output)
		assert.Eventually(r, func() bool {
			return slices.ContainsFunc(r.containers(), func(found container.Summary) bool {
				return found.Labels[hosted.MeshTag] == r.mesh && found.State == container.StateExited
			})
		}, time.Minute, 20*time.Millisecond)
		require.NoError(r, r.driver().Destroy(r.Context(), run))
	})
}

func TestAMissingDaemonIsNamed(t *testing.T) {
	host := "unix://" + filepath.Join(t.TempDir(), "none")
	d := rig{T: t, settings: config.Docker{Host: host}, mesh: "mesh"}.driver()
	_, err := d.Create(t.Context(), run, driver.Spec{})
	assert.ErrorContains(t, err, "no daemon answers at "+host)
	_, err = d.List(t.Context())
	assert.ErrorContains(t, err, "sandboxes.docker.host")
}
