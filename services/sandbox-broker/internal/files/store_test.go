package files

import (
	"io"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

func open(t *testing.T) *Store {
	store, err := Open(t.Context(), meshtest.New(t).JetStream, units.GiB)
	require.NoError(t, err)
	return store
}

func TestAFileIsAnOrdinaryObjectOfItsTenantAlone(t *testing.T) {
	store, content := open(t), strings.Repeat("0123456789", chunkSize+1)
	file, err := store.Put(t.Context(), "acme", "a.txt", "", strings.NewReader(content))
	require.NoError(t, err)

	objects, err := store.js.ObjectStore(t.Context(), topology.FilesBucket)
	require.NoError(t, err)
	stored, err := objects.GetString(t.Context(), "acme/"+file.GetId())
	require.NoError(t, err)
	assert.Equal(t, content, stored)
	_, reader, err := store.Get(t.Context(), "acme", file.GetId())
	require.NoError(t, err)
	read, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, content, string(read))
	for _, id := range []string{file.GetId(), "../acme/" + file.GetId()} {
		_, _, err = store.Get(t.Context(), "other", id)
		assert.ErrorIs(t, err, ErrNotFound)
	}
}

func TestADamagedFileIsNeverReadToItsEnd(t *testing.T) {
	store, ctx := open(t), t.Context()
	file, err := store.Put(ctx, "acme", "a.txt", "", strings.NewReader("right"))
	require.NoError(t, err)
	read := func() {
		_, content, err := store.Get(ctx, "acme", file.GetId())
		require.NoError(t, err)
		got, err := io.ReadAll(content)
		assert.ErrorIs(t, err, filestore.ErrDamaged)
		assert.Empty(t, got)
	}
	require.NoError(t, store.stream.Purge(ctx, jetstream.WithPurgeSubject(filestore.ChunkSubject(file.GetId()))))
	read()
	require.NoError(t, store.publish(ctx, filestore.ChunkSubject(file.GetId()), []byte("wrong")))
	read()
}

func TestAnyPathGivesAValidName(t *testing.T) {
	for path, name := range map[string]string{
		"charts/a.png":                    "charts_a.png",
		"new\nline\\\xff":                 "new_line_\ufffd",
		strings.Repeat("é", 200) + ".csv": strings.Repeat("é", 125) + ".csv",
	} {
		assert.Equal(t, []string{name}, NamesFor([]string{path}))
		assert.NoError(t, CheckName(name))
	}
}

func TestDistinctPathsGiveDistinctNames(t *testing.T) {
	assert.Equal(t, []string{"a_b-3.csv", "a_b-4.csv", "a_b-2.csv", "a_b.csv"}, NamesFor([]string{"a/b.csv", `a\b.csv`, "a_b-2.csv", "a_b.csv"}))

	long := "." + strings.Repeat("x", longestName-1)
	names := NamesFor([]string{"a/" + long, "b/" + long})
	assert.NotEqual(t, names[0], names[1])
	assert.NoError(t, CheckName(names[1]))
}

func TestContentThatModelsCanSeeOutweighsItsName(t *testing.T) {
	for _, test := range [][3]string{
		{"chart.png", "\xff\xd8\xff\xe0", "image/jpeg"},
		{"report.bin", "%PDF-1.7", "application/pdf"},
		{"chart.SVG", "<?xml ", "image/svg+xml"},
		{"book.xlsx", "PK\x03\x04", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
		{"result-7.json", "{}", "application/json"},
		{"main.ts", "let a", "text/plain"},
		{"BMW.csv", "BMW,1", "text/csv"},
	} {
		assert.Equal(t, test[2], inferMimeType(test[0], []byte(test[1])), test[0])
	}
}
