package imagetest

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// Shell returns a layer that has a few of the host's programs with their libraries, and no /usr/bin/env.
func Shell(t testing.TB) (layer []Entry) {
	sources := map[string]string{}
	for _, name := range []string{"sh", "cat", "rm", "ln"} {
		path, err := exec.LookPath(name)
		require.NoError(t, err)
		libraries, err := exec.CommandContext(t.Context(), "ldd", path).Output()
		if err != nil {
			t.Skipf("ldd cannot list what %s needs: %v", name, err)
		}
		sources["/bin/"+name] = path
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			sources[library] = library
		}
	}
	for name, source := range sources {
		content, err := os.ReadFile(source)
		require.NoError(t, err)
		layer = append(layer, File(name, string(content)))
	}
	return layer
}
