package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/runmesh/internal/starter"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func TestInitNamesEveryBuiltInProvider(t *testing.T) {
	dir := t.TempDir()
	out, err := os.Create(filepath.Join(dir, "said"))
	require.NoError(t, err)
	defer out.Close()
	require.NoError(t, console{out: terminal.NewWriter(out)}.writeStarter(dir))
	for _, name := range []string{"said", starter.Workflow, config.DefaultFile} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		for _, provider := range []string{config.ProviderAnthropic, config.ProviderOpenAI, config.ProviderGemini, config.ProviderOllama} {
			assert.Contains(t, string(text), provider+"/", name)
		}
	}
}
