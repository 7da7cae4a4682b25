package workspace

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
)

// scanOf takes each filter after a + or a -.
func scanOf(t *testing.T, dir string, filters ...string) (files []string, _ *Listing) {
	chosen := Selection{Limit: units.MiB}
	for _, each := range filters {
		filter, err := ParseFilter(each[0] == '+', each[1:])
		require.NoError(t, err)
		chosen.Filters = append(chosen.Filters, filter)
	}
	listing, err := open(t, dir).Scan(t.Context(), chosen)
	require.NoError(t, err)
	for _, e := range listing.entries {
		if !e.info.IsDir() {
			files = append(files, e.path)
		}
	}
	return files, listing
}

func empty(names ...string) tree {
	files := tree{}
	for _, name := range names {
		files[name] = text("")
	}
	return files
}

func assertAsGit(t *testing.T, dir string, context any) {
	listed, err := git(t.Context(), dir, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	require.NoError(t, err)
	files, _ := scanOf(t, dir)
	assert.ElementsMatch(t, listed, files, "%q", context)
}

var trickyRules = []string{
	"a", "/a", "a/", "a/b", "a/**", "a/**/", "a/**\n!a/b", "a/*\n!a/b", "a\n!a/b", "**/b", "**/a/b", "a/**/b", "**/a/**/c", "/**", "**", "***/b", "a**", "**c",
	"a/*/c", "*\n!*/\n!*.c", "*\n!a", "/*\n!/a\n/a/*\n!/a/b", "*.c\n!x.c", "!x.c\n*.c", "?", "??", "?.c", "[a-b]", "[!a]", "[^a]", "[]]", "[a-]", "[b-a]",
	"[[:digit:]]", "[[:upper:][:digit:]]", "[[:nothing:]]", "[[:digit]", "[a", `[\]]`, "a[/]b", `\#h`, "#h", `\!b`, "!b", `\*`, `a\`, "a  ", `s\ `, `s\  `, " a",
	"a\r\nb\r\n", "\ufeffa", "é", "A", "a//b", "./a", "/", "!", `a\/b`, ".*", "l/", "l",
}

var trickyFiles = []string{
	"a/a/b/c", "a/a/a/b", "a/b/c", "a/b/x.c", "a/x.c", "ab", "b/a", "b/b/a/b", "c", "x.c", "y.c", "1", "B", "]", "-", "#h", "!b", "*", "s ", "s", " a", "é", "[a", ".h",
}

func TestIgnoreRulesAreGits(t *testing.T) {
	needProgram(t, "git")
	dir := empty(trickyFiles...).write(t, t.TempDir())
	shell(t, dir, "git init -q; ln -s a l", "")
	for _, rules := range trickyRules {
		tree{".gitignore": text(rules)}.write(t, dir)
		assertAsGit(t, dir, rules)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		files := tree{}
		for _, name := range []string{".git/info/exclude", ".gitignore", "a/.gitignore", "b/b/.gitignore"} {
			files[name] = text(pick(random, trickyRules...) + "\n" + pick(random, "", "!") + pick(random, trickyRules...))
		}
		assertAsGit(t, files.write(t, dir), files)
	}
}

func TestTheRepositoryAboveCounts(t *testing.T) {
	needProgram(t, "git")
	top := empty("x/app/kept", "x/app/a.log", "x/app/b.log", "x/app/top", "x/app/mid", "x/app/mine", "x/app/swap", "x/app/out/old", "x/app/out/new").write(t, t.TempDir())
	tree{".gitignore": text("*.log\n/x/app/top\n/kept\nout/"), "x/.gitignore": text("app/mid\n!b.log"), "users": text("swap")}.write(t, top)
	shell(t, top, `git init -q; echo mine > .git/info/exclude; git config core.excludesFile "$PWD/users"; git add -f .gitignore x/app/out/old
		git -c user.name=Test -c user.email=test@example.com commit -qm First; git worktree add -q other; touch other/mine other/yours`, "")
	files, listing := scanOf(t, filepath.Join(top, "x/app"))
	assert.Equal(t, []string{"b.log", "kept", "out/old"}, files)
	assert.Equal(t, []string{"a.log", "mid", "mine", "out/new", "swap", "top"}, listing.LeftOut)
	assertAsGit(t, filepath.Join(top, "x/app"), "a folder")
	assertAsGit(t, filepath.Join(top, "other"), "a worktree")

	t.Setenv("PATH", "")
	files, listing = scanOf(t, filepath.Join(top, "x/app"))
	assert.NotContains(t, files, "out/old")
	assert.NotContains(t, files, "a.log")
	require.Len(t, listing.Warnings, 1)
	assert.Contains(t, listing.Warnings[0], "even if git tracks them")
}

func TestAnIncludeThatMatchesNothingIsNamed(t *testing.T) {
	dir := empty("dist/a.js", "mods/x/i.h", "src/a.go", "mesh-data/token").write(t, t.TempDir())
	tree{".gitignore": text("dist\nmods\n")}.write(t, dir)
	for filters, want := range map[string][]string{
		"+dist +*.go -absent":   nil,
		"+mods/**/*.h":          nil,
		"+dist +dist/a.js":      nil,
		"+dsit +dist +src/*.js": {"dsit", "src/*.js"},
		"+*.h":                  {"*.h"},
		"+src/a.go/":            {"src/a.go/"},
		"+mesh-data":            {"mesh-data"},
	} {
		_, listing := scanOf(t, dir, strings.Fields(filters)...)
		require.Len(t, listing.Warnings, len(want), filters)
		for i, pattern := range want {
			assert.Contains(t, listing.Warnings[i], fmt.Sprintf("--include %q matches nothing", pattern))
		}
	}
}

func TestTheLastFilterDecides(t *testing.T) {
	dir := empty(".env", ".git/config", "dist/a.js", "dist/a.map", "mods/x/.env", "mods/x/i.js", "src/.env", "src/a.go", "top.go", "mesh-data/token").write(t, t.TempDir())
	tree{".gitignore": text("\xff\xfe" + strings.Join(strings.Split(".env\ndist\n*.js\nmods\nconfig\n", ""), "\x00") + "\x00")}.write(t, dir)
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for filters, want := range map[string]string{
		"":                  ".gitignore src/a.go top.go",
		"-./src/ -.*":       "top.go",
		"+dist -*.map":      ".gitignore dist/a.js src/a.go top.go",
		"+.env":             ".env .gitignore src/.env src/a.go top.go",
		"-* +src":           "src/a.go",
		"-* +*.go":          "src/a.go top.go",
		"+*.go -src":        ".gitignore top.go",
		"-* +mods/**/*.js":  "mods/x/i.js",
		"-* +.git":          ".git/config",
		"+* -dist/ -mods/x": ".env .gitignore src/.env src/a.go top.go",
	} {
		files, _ := scanOf(t, dir, strings.Fields(filters)...)
		assert.Equal(t, want, strings.Join(files, " "), filters)
	}
	for _, bad := range []string{"", "!a", "#a", "[a", `a\`} {
		_, err := ParseFilter(false, bad)
		assert.ErrorContains(t, err, "is not a pattern", bad)
	}
	for _, barred := range []string{".git", "mesh-data"} {
		_, err := Open(filepath.Join(dir, barred), open(t, dir).isDataDir)
		assert.ErrorContains(t, err, "cannot be a workspace")
	}
}

func TestTooMuchNamesTheLargest(t *testing.T) {
	dir := t.TempDir()
	for name, size := range map[string]units.Size{"data/raw/dump": 40 * units.GiB, "data/note": 1, "film/a": units.GiB, "film/b": units.GiB, "small": 5} {
		require.NoError(t, os.Truncate(filepath.Join(empty(name).write(t, dir), name), int64(size)))
	}
	_, err := open(t, dir).Scan(t.Context(), Selection{Limit: units.MiB})
	assert.ErrorContains(t, err, "42 GiB of files is over the workspace's limit of 1 MiB. The largest:\n    40 GiB  data/raw/dump\n     2 GiB  film/\n       5 B  small\n")
}

func TestTarUnpacksTheArchive(t *testing.T) {
	long := strings.Repeat("long é/", 30) + "end"
	files := tree{long: text("a"), "-x\n\xff": {Executable, "\x00"}, "out": link("/etc/passwd"), "far": link(long), ".gitignore": text(".gitignore\n")}
	dir := files.write(t, t.TempDir())
	require.NoError(t, os.Mkdir(filepath.Join(dir, "hollow"), 0o500))
	_, listing := scanOf(t, dir, "-none")
	var archive bytes.Buffer
	require.NoError(t, listing.Pack(&archive))
	delete(files, ".gitignore")

	for _, tar := range []string{"tar", "busybox tar"} {
		t.Run(tar, func(t *testing.T) {
			needProgram(t, strings.Fields(tar)[0])
			copied := t.TempDir()
			assert.Empty(t, shell(t, copied, fmt.Sprint(tar, " -xzof - 2>&1"), archive.String()))
			assert.Equal(t, files, readTree(t, copied))
			assert.DirExists(t, filepath.Join(copied, "hollow"))
		})
	}
	rules, sent, err := readArchive(&archive)
	require.NoError(t, err)
	assert.Equal(t, manifest{Filters: []Filter{{Pattern: "none"}}, Unsent: []ignoreFile{{Text: []byte(".gitignore\n")}}}, rules)
	assert.True(t, sent["-x\n\xff"] && sent[long] && !sent[".gitignore"])
}
