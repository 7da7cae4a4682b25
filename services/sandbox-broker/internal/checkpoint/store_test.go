package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

const tenant = "acme"

type files map[string]string

type rig struct {
	*Store
	t *testing.T
}

func newRig(t *testing.T) rig {
	store, err := Open(t.Context(), meshtest.New(t).JetStream)
	require.NoError(t, err)
	return rig{store, t}
}

func (r rig) chain(name, from string) *Chain {
	chain, err := r.Chain(r.t.Context(), "test", driver.ID{Tenant: tenant, Name: name}, from)
	require.NoError(r.t, err)
	return chain
}

func (f files) describe(d *Draft) error {
	for path, content := range f {
		if err := d.Put(Entry{Path: path, Kind: File}, strings.NewReader(content)); err != nil {
			return err
		}
	}
	return nil
}

func (r rig) save(chain *Chain, content files) string {
	require.NoError(r.t, chain.Save(r.t.Context(), content.describe))
	return chain.ID
}

func (r rig) read(id string) (files, error) {
	saved, err := r.Load(r.t.Context(), tenant, id)
	if err != nil {
		return nil, err
	}
	found, reader := files{}, saved.Reader()
	for _, e := range saved.Entries() {
		var content strings.Builder
		if err := reader.Copy(r.t.Context(), &content, e); err != nil {
			return nil, err
		}
		found[e.Path] = content.String()
	}
	return found, nil
}

func (r rig) expect(id string, want files) {
	r.t.Helper()
	found, err := r.read(id)
	require.NoError(r.t, err)
	require.True(r.t, assert.ObjectsAreEqual(want, found), "the files of %s differ", id)
}

func (r rig) state() jetstream.StreamState {
	stream, err := r.js.Stream(r.t.Context(), topology.CheckpointsStream)
	require.NoError(r.t, err)
	return stream.CachedInfo().State
}

func (r rig) cost(chain *Chain, content files) uint64 {
	before := r.state().Bytes
	r.save(chain, content)
	return r.state().Bytes - before
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return string(data)
}

func TestAnEditToALargeFileStoresLittle(t *testing.T) {
	r, large := newRig(t), noise(6<<20)
	chain := r.chain("run", "")
	first := r.save(chain, files{"large": large})
	edited := "start" + large[:3<<20] + "middle" + large[3<<20:] + "end"
	assert.Less(t, r.cost(chain, files{"large": edited}), uint64(3*mostChunk))
	r.expect(chain.ID, files{"large": edited})
	r.expect(first, files{"large": large})
	assert.Less(t, r.cost(chain, files{"text": strings.Repeat("the same words ", 100_000)}), uint64(10<<10))
}

func TestAChangeCostsTheSameAmongManyFilesWhichShareFewPacks(t *testing.T) {
	r := newRig(t)
	var costs []uint64
	for _, count := range []int{3, 10_000} {
		chain, content := r.chain(fmt.Sprint("run", count), ""), files{}
		for i := range count {
			content[fmt.Sprint(i)] = fmt.Sprint("file ", i)
		}
		r.save(chain, content)
		content["1"] = "changed"
		costs = append(costs, r.cost(chain, content))
		r.expect(chain.ID, content)
	}
	assert.InEpsilon(t, costs[0], costs[1], 0.1)
	assert.Less(t, r.state().Msgs, uint64(12))
}

func TestALongHistoryIsNotReadToRestoreItsEnd(t *testing.T) {
	r := newRig(t)
	base := r.save(r.chain("base", ""), files{"old": "old"})
	chain := r.chain("run", base)
	for i := 0; i == 0 || chain.record.GetParent() != ""; i++ {
		require.Less(t, i, leastCompaction/recordCost)
		r.save(chain, files{"old": "old", "count": fmt.Sprint(i), "same": "same"})
	}
	last := r.save(chain, files{"old": "old", "same": "same"})
	require.NoError(t, r.Hold(t.Context(), tenant, "snapshot", last))
	require.NoError(t, errors.Join(r.Release(t.Context(), tenant, "base"), r.Release(t.Context(), tenant, "run")))
	r.expect(last, files{"old": "old", "same": "same"})
}

func TestAFailedSaveLeavesTheChainAsItWas(t *testing.T) {
	r, broken := newRig(t), errors.New("broken")
	chain := r.chain("run", "")
	first := r.save(chain, files{"a": "1"})
	require.ErrorIs(t, chain.Save(t.Context(), func(d *Draft) error {
		_ = files{"b": "never sent"}.describe(d)
		return d.Put(Entry{Path: "c", Kind: File}, iotest.ErrReader(broken))
	}), broken)
	assert.Equal(t, first, chain.ID)
	r.expect(r.save(chain, files{"b": "never sent"}), files{"b": "never sent"})
}

func TestDamageIsNamed(t *testing.T) {
	for name, spoil := range map[string]func(r rig, subject string) error{
		"is missing": func(r rig, subject string) error { return r.purge(r.t.Context(), subject, 1<<30) },
		"unpacking": func(r rig, subject string) error {
			_, err := r.publish(r.t.Context(), subject, []byte("rubbish"))
			return err
		},
		"does not match its digest": func(r rig, subject string) error {
			_, err := r.publish(r.t.Context(), subject, encoder().EncodeAll(bytes.Repeat([]byte("x"), 4096), nil))
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			chain := r.chain("run", "")
			first, _ := parseID(r.save(chain, files{"a": "1"}))
			r.save(chain, files{"a": "1", "b": "2"})
			require.NoError(t, spoil(r, packSubject(tenant, first.line, first.pack)))
			_, err := r.read(chain.ID)
			require.ErrorIs(t, err, ErrDamaged)
			assert.ErrorContains(t, err, name)
		})
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	r := newRig(t)
	chain := r.chain("run", "")
	id := r.save(chain, files{})
	for _, bad := range []string{"", "snap_123", "2" + id[1:], id + ".1", strings.Replace(id, chain.line, "*", 1)} {
		assert.ErrorIs(t, r.Hold(t.Context(), tenant, "run", bad), ErrNotFound, bad)
	}
	assert.ErrorContains(t, r.Release(t.Context(), tenant, "*"), "cannot name")
	assert.ErrorContains(t, r.Hold(t.Context(), ">", "run", id), "cannot name")
	for _, path := range []string{"", "/a", "a/../b", "a//b", "a\x00"} {
		assert.ErrorContains(t, chain.Save(t.Context(), files{path: ""}.describe), "clean, relative path")
	}
}

func TestLimitsAreEnforced(t *testing.T) {
	r := newRig(t)
	for cause, used := range map[string]tally{
		"more than 1000000 files": {entries: MostEntries}, "hold more than 64": {bytes: int64(MostBytes)}, "take more than 256": {index: int64(mostIndex)},
	} {
		err := r.chain("run", "").Save(t.Context(), func(d *Draft) error {
			d.tally = used
			return files{"a": "1"}.describe(d)
		})
		assert.ErrorAs(t, err, new(LimitError))
		assert.ErrorContains(t, err, cause)
	}
}

func TestAnOutageCanBeToldFromOtherErrors(t *testing.T) {
	r := newRig(t)
	chain := r.chain("run", "")
	id := r.save(chain, files{})
	r.js.Conn().Close()
	_, listing := r.Holders(t.Context())
	for _, err := range []error{
		listing, chain.Save(t.Context(), files{"a": "1"}.describe), r.Hold(t.Context(), tenant, "b", id), r.Release(t.Context(), tenant, "run"),
	} {
		assert.ErrorAs(t, err, new(filestore.StorageError))
	}
}

// With other cuts, a save after an upgrade would share nothing with the checkpoints before it.
func TestChunksAreCutWhereTheyAlwaysWere(t *testing.T) {
	var sizes []int
	require.NoError(t, split(iotest.HalfReader(io.LimitReader(rand.NewChaCha8([32]byte{}), 200_000)), func(data []byte) error {
		sizes = append(sizes, len(data))
		return nil
	}))
	assert.Equal(t, []int{131072, 20531, 15745, 11946, 20706}, sizes)
}
