package drivertest

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

var fileCases = map[string]func(*Box){
	"files go in and come out unchanged": func(b *Box) {
		for _, content := range []string{"", "short", strings.Repeat(rand.Text(), 40_000)} {
			require.NoError(b.T, b.WriteFile(b.T.Context(), "/workspace/new/in", strings.NewReader(content)))
			b.Sh("cp new/in out; echo more >> new/in")
			assert.Equal(b.T, content, b.Read("/workspace/out"))
		}
	},
	"a write that fails leaves the file as it was": func(b *Box) {
		b.Sh("echo old > file")
		cut := errors.New("cut off")
		err := b.WriteFile(b.T.Context(), "/workspace/file", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(cut)))
		assert.ErrorIs(b.T, err, cut)
		assert.Equal(b.T, "file\nold\n", b.Sh("ls -A; cat file"))
	},
	"a write that cannot start says why": func(b *Box) {
		b.Sh("touch file")
		err := b.WriteFile(b.T.Context(), "/workspace/file/below", strings.NewReader(strings.Repeat("x", 4<<20)))
		assert.ErrorContains(b.T, err, "file")
		assert.NotErrorIs(b.T, err, driver.ErrStopped)
	},
	"only a regular file can be read": func(b *Box) {
		b.Sh("mkfifo pipe")
		_, err := b.ReadFile(b.T.Context(), "/workspace/nosuch")
		assert.ErrorIs(b.T, err, fs.ErrNotExist)
		for _, path := range []string{"/workspace/pipe", "/workspace"} {
			_, err = b.ReadFile(b.T.Context(), path)
			assert.ErrorContains(b.T, err, "not a regular file")
		}
		_, err = b.ListFiles(b.T.Context(), "/workspace/pipe")
		assert.Error(b.T, err)
	},
	"commands find the attachments": func(b *Box) {
		require.NoError(b.T, b.WriteFile(b.T.Context(), driver.Attachments+"/a b.csv", strings.NewReader("1,2\n")))
		assert.Equal(b.T, "a b.csv\n1,2\n", b.Sh(`cd "$RUNMESH_FILES"; ls -A; cat *`))
	},
	"a listing has the regular files alone": func(b *Box) {
		output := b.Run(driver.Command{Script: `cd "$RUNMESH_OUTPUT"
			mkdir -p deep/er; echo 1 > deep/er/b; : > a; mkfifo pipe; ln -s a link; ln -s / top`}).Output
		found, err := b.ListFiles(b.T.Context(), output)
		require.NoError(b.T, err)
		assert.Equal(b.T, []driver.File{{Path: "a"}, {Path: "deep/er/b", Size: 2}}, found)
	},
	"no link leads a file call to the host": func(b *Box) {
		host := b.T.TempDir()
		require.NoError(b.T, os.WriteFile(filepath.Join(host, "secret"), []byte("private"), 0o644))
		b.Run(driver.Command{
			Script: `ln -s "$HOST" absolute; ln -s "../../../../../../../../../..$HOST" relative`,
			Env:    map[string]string{"HOST": host},
		})
		for _, dir := range []string{"/workspace/absolute", "/workspace/relative", "/../../../../../../../.." + host} {
			_, err := b.ReadFile(b.T.Context(), dir+"/secret")
			assert.Error(b.T, err)
			_, err = b.ListFiles(b.T.Context(), dir)
			assert.Error(b.T, err)
			_ = b.WriteFile(b.T.Context(), dir+"/planted", strings.NewReader(""))
			_ = b.RemoveAll(b.T.Context(), dir+"/secret")
		}
		assert.FileExists(b.T, filepath.Join(host, "secret"))
		assert.NoFileExists(b.T, filepath.Join(host, "planted"))
	},
	"removal ignores modes": func(b *Box) {
		b.Sh("mkdir -p a/b/c; touch a/b/c/file kept; chmod 000 a/b/c a/b a")
		require.NoError(b.T, b.RemoveAll(b.T.Context(), "/workspace/a"))
		assert.Equal(b.T, "kept\n", b.Sh("ls -A"))
	},
}
