package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnyNameBecomesOneNewFileInTheFolder(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	require.NoError(t, err)
	defer root.Close()
	folder, long := outFolder{root, map[string]int{}}, "x"+strings.Repeat("é", 200)
	for _, test := range [][2]string{
		{"a.txt", "a.txt"},
		{"a.txt", "a-2.txt"},
		{"a-2.txt", "a-2-2.txt"},
		{".env", ".env"},
		{".env", ".env-2"},
		{"../a", ".._a"},
		{"/tmp/a", "_tmp_a"},
		{`..\b`, ".._b"},
		{"..", "file"},
		{"", "file-2"},
		{"a\n\x00\x1b", "a___"},
		{long + ".png", long[:219] + ".png"},
		{long + ".png", long[:219] + "-2.png"},
		{"a." + long, "a." + long[:217]},
	} {
		file, name, err := folder.create(test[0])
		require.NoError(t, err)
		assert.NoError(t, file.Close())
		assert.Equal(t, test[1], name)
	}
}
