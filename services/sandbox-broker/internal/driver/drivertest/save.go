package drivertest

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Shelf is a checkpoint store that lasts as long as a test.
type Shelf struct {
	*checkpoint.Store
	t  testing.TB
	js jetstream.JetStream
}

// NewShelf starts NATS.
func NewShelf(t testing.TB) *Shelf {
	t.Helper()
	js := meshtest.New(t).JetStream
	store, err := checkpoint.Open(t.Context(), js)
	require.NoError(t, err)
	return &Shelf{store, t, js}
}

// Cost returns the bytes and the synced writes that work adds to the store.
func (s *Shelf) Cost(work func()) (bytes, writes int) {
	s.t.Helper()
	state := func() jetstream.StreamState {
		stream, err := s.js.Stream(context.Background(), topology.CheckpointsStream)
		require.NoError(s.t, err)
		return stream.CachedInfo().State
	}
	before := state()
	work()
	after := state()
	return int(after.Bytes) - int(before.Bytes), int(after.LastSeq - before.LastSeq)
}

// Save saves a sandbox that must be a driver.Saver.
func (b *Box) Save() driver.Saved {
	b.T.Helper()
	saver, ok := b.Sandbox.(driver.Saver)
	require.True(b.T, ok, "the sandbox is no Saver")
	saved, err := saver.Save(b.T.Context())
	require.NoError(b.T, err)
	require.NotEmpty(b.T, saved.State)
	return saved
}

// saveRig is a sandbox, and a second driver that shares only the store with the first.
type saveRig struct {
	*Box
	shelf     *Shelf
	elsewhere driver.Driver
}

func (r saveRig) restore(saved driver.Saved) *Box {
	return StartWith(r.T, r.elsewhere, driver.Spec{From: saved.State, Image: saved.Image})
}

// RunSaves runs the cases for a driver with Capabilities.Checkpoints.
func RunSaves(t *testing.T, newDriver func(dir string, store *checkpoint.Store) driver.Driver) {
	for name, test := range saveCases {
		t.Run(name, func(t *testing.T) {
			shelf := NewShelf(t)
			box := Start(t, newDriver(t.TempDir(), shelf.Store))
			require.True(t, box.Driver.Capabilities().Checkpoints)
			test(saveRig{box, shelf, newDriver(t.TempDir(), shelf.Store)})
		})
	}
}

var saveCases = map[string]func(saveRig){
	"files come back on another broker as they were": func(r saveRig) {
		r.Sh(`mkdir -p empty shut/in; echo secret > shut/in/file; echo a > plain; ln plain twin; ln -s /no/where link; mkfifo pipe
			echo odd > ' -a
			b*'; echo home > ~/file; echo x > run; chmod 751 run; touch -t 200102030405 plain empty; chmod 0 shut/in/file shut`)
		require.NoError(r.T, r.WriteFile(r.T.Context(), driver.Attachments+"/given", strings.NewReader("given")))
		const look = `ls -ld empty shut plain link pipe run | cut -c1-10; date -r plain +%Y; date -r empty +%Y; readlink link; cat ./' -a'* ~/file`
		saved := r.Save()
		restored := r.restore(saved)
		assert.Equal(r.T, r.Sh(look), restored.Sh(look))
		assert.Equal(r.T, "a\nb\n----------\nsecret\n", restored.Sh(`echo b >> plain; cat twin
			chmod 700 shut; ls -l shut/in/file | cut -c1-10; chmod 600 shut/in/file; cat shut/in/file; test ! -e "$RUNMESH_FILES/given"`))
		assert.Positive(r.T, saved.Size)
	},
	"each checkpoint stays as it was": func(r saveRig) {
		empty := r.Save()
		r.Sh("mkdir dir; echo 1 > dir/a; echo 1 > b")
		first := r.Save()
		r.Sh("rm -r dir; echo 2 > dir; echo 2 > b")
		second := r.Save()
		assert.Empty(r.T, r.restore(empty).Sh("ls"))
		assert.Equal(r.T, "1\n1\n", r.restore(first).Sh("cat dir/a b"))
		assert.Equal(r.T, "2\n2\n", r.restore(second).Sh("cat dir b"))
	},
	"no change stores nothing, across a restart too": func(r saveRig) {
		r.Sh("echo a > file")
		saved := r.Save()
		_, writes := r.shelf.Cost(func() {
			r.Sh("cat file")
			assert.Equal(r.T, saved, r.Save())
			r.Restart()
			assert.Equal(r.T, saved, r.Save())
		})
		assert.Zero(r.T, writes)
	},
	"a save stores only the change, after a restore too": func(r saveRig) {
		r.Sh("head -c 3000000 /dev/urandom > large")
		restored := r.restore(r.Save())
		for _, box := range []*Box{r.Box, restored} {
			box.Sh("echo small > small")
			bytes, _ := r.shelf.Cost(func() { box.Save() })
			assert.Less(r.T, bytes, 4<<10)
			box.Sh("echo more >> large; mv large moved")
			bytes, writes := r.shelf.Cost(func() { box.Save() })
			assert.Less(r.T, bytes, 150<<10)
			assert.Equal(r.T, 1, writes)
		}
		assert.Equal(r.T, restored.Sh("cksum moved"), r.restore(r.Save()).Sh("cksum moved"))
	},
	"a save disturbs no process": func(r saveRig) {
		r.Sh("mkfifo pipe")
		ended := r.Begin(r.T.Context(), "echo waiting; read word < pipe; echo $word > heard")
		r.Save()
		r.Sh("echo go > pipe")
		require.NoError(r.T, (<-ended).Err)
		assert.Equal(r.T, "go\n", r.restore(r.Save()).Sh("cat heard"))
	},
	"a restored sandbox holds its files until its owner is released": func(r saveRig) {
		r.Sh("echo kept > file")
		saved := r.Save()
		heir := r.restore(saved)
		require.NoError(r.T, r.shelf.Release(r.T.Context(), r.ID.Tenant, r.ID.Owner()))
		last := r.restore(saved)
		assert.Equal(r.T, "kept\n", last.Sh("cat file"))
		for _, box := range []*Box{heir, last} {
			require.NoError(r.T, r.shelf.Release(r.T.Context(), box.ID.Tenant, box.ID.Owner()))
		}
		late := driver.ID{Tenant: r.ID.Tenant, Name: "late"}
		_, err := r.elsewhere.Create(r.T.Context(), late, driver.Spec{From: saved.State, Image: saved.Image})
		require.ErrorIs(r.T, err, checkpoint.ErrNotFound)
		_, err = r.elsewhere.Connect(r.T.Context(), late, driver.Spec{})
		assert.ErrorIs(r.T, err, driver.ErrNotFound)
	},
	"another tenant's and another driver's files are refused": func(r saveRig) {
		ctx, saved := r.T.Context(), r.Save()
		_, err := r.elsewhere.Create(ctx, driver.ID{Tenant: "other", Name: "run"}, driver.Spec{From: saved.State, Image: saved.Image})
		require.ErrorIs(r.T, err, checkpoint.ErrNotFound)

		id := driver.ID{Tenant: r.ID.Tenant, Name: "run"}
		foreign, err := r.shelf.Chain(ctx, "foreign", id, "")
		require.NoError(r.T, err)
		require.NoError(r.T, foreign.Save(ctx, func(d *checkpoint.Draft) error {
			return d.Put(checkpoint.Entry{Path: "file", Kind: checkpoint.File}, io.MultiReader())
		}))
		_, err = r.elsewhere.Create(ctx, id, driver.Spec{From: foreign.ID, Image: saved.Image})
		require.ErrorAs(r.T, err, new(driver.UnsupportedError))
		assert.ErrorContains(r.T, err, "saved by the foreign driver")
	},
}
