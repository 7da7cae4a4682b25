package plaintext_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/runmesh/runmesh/internal/plaintext"
)

func TestEverySavedFormReadsLikeTheCleanOne(t *testing.T) {
	const clean = "name: é日🎉\nsteps:\n"
	forms := map[string]string{"clean": clean, "BOM": "\ufeff" + clean, "CRLF": "name: é日🎉\r\nsteps:\r\n", "CR": "name: é日🎉\rsteps:\r"}
	for name, order := range map[string]unicode.Endianness{"UTF-16LE": unicode.LittleEndian, "UTF-16BE": unicode.BigEndian} {
		for suffix, mark := range map[string]unicode.BOMPolicy{"": unicode.IgnoreBOM, "+BOM": unicode.UseBOM} {
			var err error
			forms[name+suffix], err = unicode.UTF16(order, mark).NewEncoder().String(forms["CRLF"])
			require.NoError(t, err)
		}
	}
	for name, form := range forms {
		text, err := plaintext.Decode([]byte(form))
		require.NoError(t, err, name)
		assert.Equal(t, clean, text, name)
	}
}

func TestAnotherEncodingIsRefusedWithItsLine(t *testing.T) {
	_, err := plaintext.Decode([]byte("name: a\ndescription: caf\xe9\n"))
	assert.EqualError(t, err, "line 2, column 17 is not UTF-8 text; save the file as UTF-8")
}

func TestReadStopsAtTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "four")
	require.NoError(t, os.WriteFile(path, []byte("1234"), 0o600))
	_, err := plaintext.Read(path, 4)
	require.NoError(t, err)
	_, err = plaintext.Read(path, 3)
	assert.ErrorContains(t, err, "over the limit of 3 B")
}
