package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// randomEdits writes a script with few names, so that files, links and folders take each other's place.
// None of its commands follows a link.
func randomEdits(random *rand.Rand) string {
	script := `place() { p=.; for name in "$@"; do if [ -L "$p" ] || [ ! -d "$p" ]; then rm -f "$p"; mkdir "$p"; fi; p=$p/$name; done; }
		file() { if [ -L "$p" ] || [ ! -f "$p" ]; then rm -rf "$p"; : > "$p"; fi; }` + "\n"
	names := []string{"a", "a", "b", "'c d'", `"$(printf 'e\377\t"')"`}
	commands := []string{
		`file; seq N 900 >> "$p"`, `file; sed -i '0~Ns/$/ more/' "$p"`, `file; printf 'N\0\377' >> "$p"`, `file; printf 'N\r\nno end' >> "$p"`,
		`file; chmod 755 "$p"`, `file; chmod 644 "$p"`, `file; truncate -s N0000 "$p"`, `file; rm -rf hardN; ln "$p" hardN`,
		`rm -rf "$p"`, `rm -rf "$p"; ln -s "$(printf '../N\377')" "$p"`, `file; rm -rf movedN; mv "$p" movedN`,
	}
	for range 25 {
		script += "place"
		for range 1 + random.IntN(3) {
			script += " " + names[random.IntN(len(names))]
		}
		script += "; " + strings.ReplaceAll(commands[random.IntN(len(commands))], "N", fmt.Sprint(2+random.IntN(5))) + "\n"
	}
	return script
}

// fingerprint prints all of a tree that a patch can hold.
const fingerprint = `{ find . -type f -exec sha256sum {} +; find . -type f -perm -100; find . -type l -printf '%p>%l\n'; } | LC_ALL=C sort | sed -n l`

func TestRandomChangesInTheSandboxComeBackAsTheSameTree(t *testing.T) {
	s := newSyncer(t)
	random := rand.New(rand.NewPCG(11, 0))
	for round := range 6 {
		script := randomEdits(random)
		_, id := s.sync(0, script+fingerprint+" > /tmp/tree", "--apply")
		inside := s.runmesh(0, "runs", "cat", id, "/tmp/tree").stdout
		require.Equal(t, inside, s.exec(0, "sh", "-c", "cd app; "+fingerprint).stdout, "round %d:\n%s", round, script)
	}
}
