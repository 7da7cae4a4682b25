package workspace

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const poem = "1\n2\n3\n4\n5\n"

func TestTheUsersEditsAreKept(t *testing.T) {
	before := tree{"both": text(poem), "mode": text(poem), "same": text(poem), "d/gone": text(""), "e/gone": text("")}
	after := tree{"both": text("one\n2\n3\n4\n5\n"), "mode": {Executable, poem}, "same": text("new\n")}
	dir := tree{"both": text("1\n2\n3\n4\n5\n6\n"), "mode": text("mine"), "same": text("new\n"), "d/gone": text(""), "d/mine": text(""), "e/gone": text("")}.write(t, t.TempDir())
	require.NoError(t, os.Chmod(filepath.Join(dir, "mode"), 0o640))

	applied, err := open(t, dir).Apply(changesOf(before, after))
	require.NoError(t, err)
	assert.Equal(t, Applied{Made: 4, Merged: 2, AlreadyThere: 1}, applied)
	assert.Equal(t, tree{"both": text("one\n2\n3\n4\n5\n6\n"), "mode": {Executable, "mine"}, "same": text("new\n"), "d/mine": text("")}, readTree(t, dir))
	assert.NoDirExists(t, filepath.Join(dir, "e"))
	info, err := os.Stat(filepath.Join(dir, "mode"))
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o750), info.Mode())

	applied, err = open(t, dir).Apply(changesOf(before, after))
	require.NoError(t, err)
	assert.Equal(t, Applied{AlreadyThere: 5}, applied)
}

func TestOneConflictStopsAll(t *testing.T) {
	base := t.TempDir()
	files := tree{
		"outside/file": text("theirs"), "w/text": text("1\ntwo\n3\n4\n5\n"), "w/binary": text("\x00mine"), "w/folder/mine": text(""),
		"w/out": link("../outside"), "w/in": link("folder"), "w/togit": link(".git"), "w/filelink": link("../outside/file"),
		"w/.git": text("gitdir: store"), "w/store/config": text(""), "w/mesh-data/token": text(""),
	}
	folder := open(t, filepath.Join(files.write(t, base), "w"))
	create := func(path string) Change { return Change{Path: path, After: text("new")} }
	for why, conflicts := range map[string][]Change{
		"the same lines":    {{"text", text(poem), text("1\nII\n3\n4\n5\n")}, {"text", text(poem), text("1\n2\nIII\n4\n5\n")}},
		"is not text":       {{"binary", text("\x00"), text("\x00theirs")}},
		"the run deleted":   {{Path: "text", Before: text(poem)}},
		"it is not here":    {{"absent", text(poem), text("new")}},
		"another is here":   {create("text"), create("filelink")},
		"changed here too":  {{"filelink", text("theirs"), text("new")}},
		"would be lost":     {create("folder")},
		"become a folder":   {{Path: "folder", Before: text("")}},
		"not a path inside": {create("../outside/new"), create(filepath.Join(base, "outside/new")), create("a/../../x"), create(""), create("./a")},
		"no link is":        {create("out/new"), create("in/new"), create("togit/new"), create("text/new"), {Path: "out/file", Before: text("theirs")}},
		"the patch makes":   {create("made/new")},
		"in a .git":         {create(".git"), create(".GIT/hooks/x"), create("a/.Git/config"), create("GIT~1/x"), create(".git. /x"), create(".g\u200cit/x"), create(`a\.git\x`)},
		"own folder":        {create("store/hooks/x"), create("mesh-data/new")},
	} {
		for _, conflict := range conflicts {
			_, err := folder.Apply([]Change{create("harmless"), {Path: "made", After: link("../outside")}, conflict})
			assert.ErrorContains(t, err, why, conflict.Path)
			require.Equal(t, files, readTree(t, base), conflict.Path)
		}
	}
}

func TestALateEditTakesAllBack(t *testing.T) {
	before := tree{"a": text("old"), "d/e/gone": text("old"), "l": link("a"), "z": text("old")}
	changes := changesOf(before, tree{"a": text("new"), "d": text("new"), "l/new/deep": text("new"), "y/new": text("new"), "z": text("new")})
	for _, late := range []tree{{"z": text("typed just now")}, {"y/new": text("mine")}, {"y": link("d")}} {
		dir := before.write(t, t.TempDir())
		folder := open(t, dir)
		steps, err := folder.plan(changes)
		require.NoError(t, err)
		late.write(t, dir)

		assert.ErrorContains(t, folder.commit(steps), "nothing was applied")
		want := maps.Clone(before)
		maps.Copy(want, late)
		assert.Equal(t, want, readTree(t, dir))
	}
}
