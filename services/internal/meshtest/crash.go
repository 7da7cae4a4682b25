package meshtest

import (
	"errors"
	"io/fs"
	"os"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

// AfterCrash returns another mesh, with what this one would have if its NATS were killed now.
func (m *Mesh) AfterCrash() *Mesh {
	m.t.Helper()
	for {
		dir := m.t.TempDir()
		// NATS may remove a file under the copy.
		if err := os.CopyFS(dir, os.DirFS(m.dir)); !errors.Is(err, fs.ErrNotExist) {
			require.NoError(m.t, err)
			return newIn(m.t, dir)
		}
	}
}

// Subjects returns how many messages a stream has on each subject.
func (m *Mesh) Subjects(name string) map[string]uint64 {
	m.t.Helper()
	stream, err := m.JetStream.Stream(m.t.Context(), name)
	require.NoError(m.t, err)
	info, err := stream.Info(m.t.Context(), jetstream.WithSubjectFilter(">"))
	require.NoError(m.t, err)
	return info.State.Subjects
}

// RequireCrashChangesNothing fails the test unless a stream would be the same after a crash.
func (m *Mesh) RequireCrashChangesNothing(stream string) {
	m.t.Helper()
	require.Equal(m.t, m.Subjects(stream), m.AfterCrash().Subjects(stream))
}
