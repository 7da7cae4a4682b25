package workspace

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func changesOf(before, after tree) (changes []Change) {
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if before[path] != after[path] {
			changes = append(changes, Change{path, before[path], after[path]})
		}
	}
	return changes
}

func randomText(random *rand.Rand, like string) string {
	var lines []string
	fresh := func() {
		for random.IntN(3) == 0 {
			lines = append(lines, pick(random, "\n", "}\n", "dos\r\n", "\xe9\n", "-- \n", "\\ No\n", fmt.Sprintln(random.IntN(500))))
		}
	}
	for range pick(random, 0, 2, 20, 600) {
		fresh()
	}
	for line := range strings.Lines(like) {
		if random.IntN(12) == 0 {
			fresh()
		} else {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "") + pick(random, "", "", "", "no end", "\x00")
}

// randomTree keeps some of another, and has few names, so that files and folders take each other's place.
func randomTree(random *rand.Rand, like tree) tree {
	files, paths := tree{}, slices.Sorted(maps.Keys(like))
	for range 6 {
		var names []string
		for range 1 + random.IntN(3) {
			names = append(names, pick(random, "a", "a", "b", "b c ", "é\"\t\n", "\xff", "-"))
		}
		paths = append(paths, strings.Join(names, "/"))
	}
	random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	folders := map[string]bool{}
	for _, path := range paths[:len(paths)*3/4] {
		if folders[path] || slices.ContainsFunc(parents(path), func(above string) bool { return files[above].Mode != 0 }) {
			continue
		}
		for _, above := range parents(path) {
			folders[above] = true
		}
		edited := randomText(random, like[path].Content)
		files[path] = pick(random, text(edited), text(edited), Version{Executable, edited}, Version{Executable, like[path].Content}, link(pick(random, "a", "../b", "/none")))
	}
	return files
}

func TestRandomChangesApplyWithAndWithoutGit(t *testing.T) {
	needProgram(t, "git")
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		before := randomTree(random, nil)
		after := randomTree(random, before)
		changes, ours, gits := changesOf(before, after), before.write(t, t.TempDir()), before.write(t, t.TempDir())
		for _, want := range []Applied{{Made: len(changes)}, {AlreadyThere: len(changes)}} {
			applied, err := open(t, ours).Apply(changes)
			require.NoError(t, err, "seed %d", seed)
			require.Equal(t, want, applied, "seed %d", seed)
			require.Equal(t, after, readTree(t, ours), "seed %d", seed)
		}
		shell(t, gits, "git apply --whitespace=nowarn", Patch(changes))
		require.Equal(t, after, readTree(t, gits), "seed %d", seed)
	}
}

func TestAPatchReadsLikeGits(t *testing.T) {
	needProgram(t, "git")
	numbers := func(edit func(int) bool) (lines string) {
		for i := range 3000 {
			lines += fmt.Sprintln(i, edit(i))
		}
		return lines
	}
	before := tree{"many": text(numbers(func(int) bool { return false })), "gone": text("1\n2\n"), "run": text("x")}
	after := tree{"many": text(numbers(func(i int) bool { return i%15 == 0 || i%15 == 7 })), "new": text("1\n2"), "run": {Executable, "x"}, "void": text("")}
	dir := before.write(t, t.TempDir())
	shell(t, dir, "git init -q; git add .; rm *", "")
	want := shell(t, after.write(t, dir), "git add -N new void; git diff --binary --full-index --no-renames", "")
	assert.Equal(t, want, Patch(changesOf(before, after)))
}
