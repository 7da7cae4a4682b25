package image

import (
	"archive/tar"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/internal/units"
	. "github.com/runmesh/runmesh/services/sandbox-broker/internal/image/imagetest" //nolint:revive // Layers read as tables.
)

func other(kind byte, name string, mode int64) Entry {
	return Entry{Header: tar.Header{Typeflag: kind, Name: name, Mode: mode}}
}

func hardLink(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
}

// listing has each folder as NAME/, each link as NAME>TARGET and each file as NAME=CONTENT.
func listing(t *testing.T, root string) string {
	var lines []string
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, root+"/")
		if target, notLink := os.Readlink(path); notLink == nil {
			lines = append(lines, name+">"+target)
		} else if entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			lines = append(lines, name+"="+string(content))
		} else if path != root {
			lines = append(lines, name+"/")
		}
		return err
	}))
	return strings.Join(lines, " ")
}

func (f *fixture) archive(image v1.Image) string {
	f.Config.Sandboxes.Native.Archives = map[string]string{"tools": Save(f.t, image)}
	return "archive:tools"
}

func TestLayersLieOneOverAnother(t *testing.T) {
	for name, test := range map[string]struct {
		layers [][]Entry
		want   string
	}{
		"a whiteout":                  {[][]Entry{{File("a/b", "1"), File("c", "2")}, {File(".wh.a", ""), File(".wh.none", "")}}, "c=2"},
		"a whiteout spares its layer": {[][]Entry{{File("a/old", "1")}, {File("a/new", "2"), File(".wh.a", "")}}, "a/ a/new=2"},
		"an opaque folder":            {[][]Entry{{File("a/old", "1"), File("a/b/old", "1")}, {File("a/b/new", "2"), File("a/.wh..wh..opq", ""), File("a/z", "3")}}, "a/ a/b/ a/b/new=2 a/z=3"},
		"a file over a folder":        {[][]Entry{{File("a/b", "1")}, {File("a", "2")}}, "a=2"},
		"a folder over a link":        {[][]Entry{{Link("a", "b")}, {other(tar.TypeDir, "a", 0o755), File("a/c", "1")}}, "a/ a/c=1"},
		"a file over a link":          {[][]Entry{{File("b", "1"), Link("a", "b")}, {File("a", "2")}}, "a=2 b=1"},
		"through an absolute link":    {[][]Entry{{File("usr/lib/a", "1"), Link("lib", "/usr/lib")}, {File("lib/b", "2")}}, "lib>/usr/lib usr/ usr/lib/ usr/lib/a=1 usr/lib/b=2"},
		"a hard link keeps its file":  {[][]Entry{{File("a", "1"), hardLink("b", "a")}, {File("a", "2")}}, "a=2 b=1"},
		"devices and pipes":           {[][]Entry{{other(tar.TypeChar, "null", 0o666), other(tar.TypeBlock, "disk", 0o666), other(tar.TypeFifo, "pipe", 0o666)}}, ""},
		"dots stop at the root":       {[][]Entry{{File("../../a", "1"), Link("up", "../../.."), File("up/b", "2")}}, "a=1 b=2 up>../../.."},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			assert.Equal(t, test.want, listing(t, f.hold(f.archive(New(t, nil, test.layers...))).Root))
		})
	}
}

func TestNoLinkReachesTheHost(t *testing.T) {
	f, outside := newFixture(t), t.TempDir()
	require.NoError(t, os.WriteFile(outside+"/secret", []byte("kept"), 0o600))
	f.hold(f.archive(New(t, nil,
		[]Entry{Link("out", outside), Link("file", outside+"/secret")},
		[]Entry{File("out/new", "x"), File("out/.wh.secret", ""), File("out/.wh..wh..opq", ""), hardLink("twin", "file"), other(tar.TypeDir, "file", 0o777)},
	)))
	f.refuses(f.archive(New(t, nil, []Entry{hardLink("stolen", outside+"/secret")})), "stolen")
	f.refuses(f.archive(New(t, nil, []Entry{Link("out", outside), hardLink("stolen", "out/secret")})), "stolen")
	assert.Equal(t, "secret=kept", listing(t, outside))
}

func TestFilesLoseTheirPrivilegesAndAreTheOwnersToChange(t *testing.T) {
	f, marked := newFixture(t), other(tar.TypeDir, "locked", 0o555)
	marked.PAXRecords = map[string]string{"SCHILY.xattr.user.overlay.redirect": "/etc"}
	root := f.hold(f.archive(New(t, nil, []Entry{other(tar.TypeReg, "su", 0o6755), marked, other(tar.TypeReg, "locked/shadow", 0), other(tar.TypeDir, "tmp", 0o1777)}))).Root
	for name, want := range map[string]string{"su": "-rwxr-xr-x", "locked": "drwxr-xr-x", "locked/shadow": "-rw-------", "tmp": "dtrwxrwxrwx"} {
		info, err := os.Stat(filepath.Join(root, name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().String(), name)
	}
	_, err := unix.Getxattr(root+"/locked", "user.overlay.redirect", nil)
	assert.Error(t, err)
}

func TestABadLayerIsRefusedAndLeavesNothing(t *testing.T) {
	var many []Entry
	for i := range 300 {
		many = append(many, File(fmt.Sprint(i), ""))
	}
	for want, entries := range map[string][]Entry{
		"image_size in the server's config, which is 1 MiB": {File("zeros", strings.Repeat("\x00", 2<<20))},
		"image_size":       many,
		"names no file":    {File("a/.wh...", "")},
		"too many levels":  {Link("a", "a"), File("a/b", "")},
		"not a directory":  {File("a", ""), File("a/b", "")},
		"128 folders deep": {File(strings.Repeat("a/", 200)+"b", "")},
		"name too long":    {File(strings.Repeat("a", 300), "")},
	} {
		f := newFixture(t)
		f.Config.Sandboxes.Native.ImageSize = units.MiB
		f.refuses(f.archive(New(t, nil, entries)), want)
		assert.Equal(t, "partial/", listing(t, f.Dir))
	}
}
