package shell_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/shell"
)

func TestWordsComeBackFromShAsTheyWere(t *testing.T) {
	words := []string{"plain", "", "a b", "it's", "$(exit 1)", "`x`", "*", "~", "a=b", "line\nbreak", "ends\n", `\`, "#", "é"}
	output, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\0' `+shell.Line(words...)).Output()
	require.NoError(t, err)
	assert.Equal(t, strings.Join(words, "\x00")+"\x00", string(output))
}
