package docker_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/docker/dockertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/image/imagetest"
)

func (r rig) images() (ids []string) {
	listed, err := r.daemon.ImageList(r.Context(), client.ImageListOptions{All: true})
	require.NoError(r, err)
	for _, image := range listed.Items {
		ids = append(ids, image.ID)
	}
	return ids
}

func TestAMissingImageIsPulledOnce(t *testing.T) {
	onEach(t, func(r rig) {
		registry := imagetest.Serve(r, config.Default())
		name := registry.Push(r, "tools:1", imagetest.New(r, []string{"PATH=/own:/bin", "FLAVOUR=mint"},
			dockertest.Busybox(r), []imagetest.Entry{imagetest.File("own/tool", "#!/bin/sh\necho $FLAVOUR\n")}))
		var calls atomic.Int32
		registry.Intercept = func(http.ResponseWriter, *http.Request) bool { calls.Add(1); return false }

		assert.Equal(r, "mint\n", r.start(driver.Spec{Image: name}).Sh("tool"))
		assert.Positive(r, calls.Swap(0))
		r.start(driver.Spec{Image: name})
		assert.Zero(r, calls.Load())
		assert.ErrorContains(r, r.refusal(driver.Spec{Image: registry.Host + "/nosuch"}), "docker cannot pull")
	})
}

func TestAnImageWithNoShellIsNamed(t *testing.T) {
	onEach(t, func(r rig) {
		r.daemon.Import(r, "localhost/bare:test", imagetest.File("file", ""))
		assert.ErrorContains(r, r.refusal(driver.Spec{Image: "localhost/bare:test"}), "its image needs sh")
	})
}

func TestASnapshotCanBeForgottenWhileInUseAndGoesWithItsLastUser(t *testing.T) {
	onEach(t, func(r rig) {
		before, box := r.images(), r.start(driver.Spec{})
		box.Sh("echo first > file; rm /bin/yes")
		require.NoError(r, box.WriteFile(r.Context(), driver.Attachments+"/given", strings.NewReader("given")))
		first := box.Save()
		assert.Contains(r, before, first.Image)

		heir := r.start(driver.Spec{From: first.State, Image: first.Image})
		for range 2 {
			require.NoError(r, r.driver().Forget(r.Context(), first.State))
		}
		assert.ErrorContains(r, r.refusal(driver.Spec{From: first.State}), "has no snapshot")
		heir.Restart()
		heir.Sh(`echo second >> file; test ! -e /bin/yes; test ! -e "$RUNMESH_FILES/given"`)
		second := heir.Save()
		assert.Equal(r, first.Image, second.Image)
		require.NoError(r, r.driver().Destroy(r.Context(), heir.ID))

		last := r.start(driver.Spec{From: second.State, Image: second.Image})
		assert.Equal(r, "first\nsecond\n", last.Sh("cat file"))
		require.NoError(r, r.driver().Forget(r.Context(), second.State))
		require.NoError(r, r.driver().Destroy(r.Context(), last.ID))
		assert.ElementsMatch(r, before, r.images())
	})
}

func TestASnapshotIsOnlyItsOwners(t *testing.T) {
	onEach(t, func(r rig) {
		saved, other := r.start(driver.Spec{}).Save(), r
		other.mesh += "-other"
		assert.ErrorContains(r, other.refusal(driver.Spec{From: saved.State}), "has no snapshot")
		assert.ErrorContains(r, r.refusal(driver.Spec{Image: saved.State}), "only sandbox.from")
		_, err := r.driver().Create(r.Context(), driver.ID{Tenant: "other", Name: "run"}, driver.Spec{From: saved.State})
		assert.ErrorContains(r, err, "has no snapshot")

		before := r.images()
		require.NoError(r, other.driver().Forget(r.Context(), saved.State))
		require.NoError(r, r.driver().Forget(r.Context(), dockertest.Image))
		assert.ElementsMatch(r, before, r.images())
	})
}
