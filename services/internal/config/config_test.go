package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
)

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), config.DefaultFile)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAFileChangesOnlyWhatItNames(t *testing.T) {
	path := write(t, "limits: {run_input: 1KiB}\nevents:\n")
	loaded, err := config.Load(path)
	require.NoError(t, err)

	want := config.Default()
	want.Limits.RunInput, want.Dir = units.KiB, filepath.Dir(path)
	assert.Equal(t, want, loaded)
	assert.Equal(t, filepath.Join(want.Dir, "script.yaml"), loaded.Path("script.yaml"))
}

func TestEveryMistakeIsNamed(t *testing.T) {
	path := write(t, "limit: {}\nevents: {max_count: 0}\n")
	_, err := config.Load(path)
	assert.EqualError(t, err, path+`:1:1: unknown key "limit"; did you mean "limits"?`+"\n"+path+":2:21: max_count must be at least 1")
}

func TestTheServerHidesNoPathIntoAStep(t *testing.T) {
	_, err := config.Load(write(t, "redact: {paths: [input.card, steps.look.address]}"))
	assert.ErrorContains(t, err, `1:30: the server cannot hide "steps.look.address"`)
	_, err = config.Load(write(t, "redact: {paths: [input.card]}"))
	assert.NoError(t, err)
}
