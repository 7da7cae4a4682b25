package main

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of this build's format, which must not have one")

func fixtureOf(t *testing.T, format int) string {
	path, err := filepath.Abs(fmt.Sprintf("testdata/formats/%d.tar.gz", format))
	require.NoError(t, err)
	return path
}

func makeFixture(u *user) {
	u.configureBelongings()
	require.NoFileExists(u.t, fixtureOf(u.t, topology.Format), "a released format keeps its fixture")
	server, dial, operator := startDev(u.on(filepath.Join(u.dir, "data")))
	u.write("key", storeBelongings(u.t, operator, dial))
	u.runmesh(0, "backup", "backup.zip", "--data", "data")
	server.terminate()
	server.end(0)
	u.exec(0, "tar", "-czf", fixtureOf(u.t, topology.Format), "--owner=0", "--group=0", "--numeric-owner", "data", "key", "backup.zip")
}

func TestEveryFormatOpensAndResumes(t *testing.T) {
	if *writeFixture {
		makeFixture(newUser(t))
	}
	for format := 1; format <= topology.Format; format++ {
		for _, folder := range []string{"data", "restored"} {
			t.Run(fmt.Sprint(format, "/", folder), func(t *testing.T) {
				u := newUser(t)
				u.configureBelongings()
				u.exec(0, "tar", "-xzf", fixtureOf(t, format), "--no-same-owner")
				u.runmesh(0, "restore", "backup.zip", "--data", "restored")
				_, dial, _ := startDev(u.on(filepath.Join(u.dir, folder)))
				checkBelongings(t, dial(u.read("key")))
			})
		}
	}
}

// contentOf tells any change to a folder.
func contentOf(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		all[path] = fmt.Sprint(info.Size(), info.ModTime())
		return nil
	}))
	return all
}

func TestANewerDataFolderIsRefusedUntouched(t *testing.T) {
	u := newUser(t)
	u.write("echo.yaml", echoWorkflow)
	u.runmesh(0, "run", "echo.yaml")
	require.NoError(t, os.WriteFile(filepath.Join(u.data(), "format"), []byte(strconv.Itoa(topology.Format+1)), 0o600))
	before := contentOf(t, u.data())
	for _, args := range [][]string{{"dev", "--grpc", freePort, "--http", freePort, "--nats", freePort}, {"run", "echo.yaml"}, {"backup", "b.zip"}} {
		assert.Contains(t, u.runmesh(1, args...).stderr, fmt.Sprintf("has format %d, and this runmesh knows only up to %d", topology.Format+1, topology.Format))
	}
	assert.Equal(t, before, contentOf(t, u.data()))
}

func TestNewerDataInNATSIsRefusedUntouched(t *testing.T) {
	u, outside := newUser(t), meshtest.New(t)
	journal, err := outside.JetStream.Stream(t.Context(), topology.JournalStream)
	require.NoError(t, err)
	config := journal.CachedInfo().Config
	config.Metadata["runmesh.format"] = strconv.Itoa(topology.Format + 1)
	_, err = outside.JetStream.UpdateStream(t.Context(), config)
	require.NoError(t, err)
	require.NoError(t, outside.JetStream.DeleteStream(t.Context(), topology.TimersStream))

	u.useNATS(outside)
	assert.Contains(t, u.runmesh(1, "serve", "scheduler", "--grpc", freePort).stderr, "the data in NATS has format")
	created, err := topology.Find(t.Context(), outside.JetStream, topology.TimersStream)
	require.NoError(t, err)
	assert.Nil(t, created)
}
