package workspace

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestMain keeps the user's own settings of git out of the tests.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": os.DevNull} {
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

// tree is the files and links in a folder.
type tree map[string]Version

func text(content string) Version { return Version{Plain, content} }

func link(target string) Version { return Version{Link, target} }

func (files tree) write(t testing.TB, dir string) string {
	for name, v := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if v.Mode == Link {
			require.NoError(t, os.Symlink(v.Content, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(v.Content), v.Mode.perm()))
		}
	}
	return dir
}

func readTree(t testing.TB, dir string) tree {
	files, folder := tree{}, open(t, dir)
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path[len(dir)+1:]], _, err = folder.look(path[len(dir)+1:])
		}
		return err
	}))
	return files
}

func open(t testing.TB, dir string) *Folder {
	folder, err := Open(dir, func(path string) bool { return filepath.Base(path) == "mesh-data" })
	require.NoError(t, err)
	t.Cleanup(func() { _ = folder.Close() })
	return folder
}

func needProgram(t *testing.T, name string) {
	if _, err := exec.LookPath(name); err != nil {
		require.Empty(t, os.Getenv("CI"), "CI must have %s", name)
		t.Skipf("%s is not installed", name)
	}
}

func shell(t testing.TB, dir, script, input string) string {
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir, command.Stdin, command.Stderr = dir, strings.NewReader(input), &stderr
	output, err := command.Output()
	require.NoError(t, err, "%s\n%s", script, &stderr)
	return string(output)
}

func pick[T any](random interface{ IntN(int) int }, among ...T) T {
	return among[random.IntN(len(among))]
}
