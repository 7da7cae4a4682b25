package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	typeScriptProgram = "import { workflow } from \"runmesh/code\";\nexport default workflow({ name: \"in-ts\" }, () => 1);\n"
	pythonProgram     = "from runmesh.code import workflow\n@workflow(name=\"in-py\")\ndef main(input, ctx): pass\n"
)

func TestAFolderStandsForItsProgramsAndNoOtherScripts(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "PATH=")
	for name, content := range map[string]string{
		"a.ts": typeScriptProgram, "a.js": typeScriptProgram, "deep/b.py": pythonProgram,
		"helper.ts": `import type { Context } from "runmesh/code"; export default (ctx: Context) => ctx;`, "broken.js": "(",
		"helper.py": "from runmesh.code import Context", "tsconfig.json": "{\n// Note: [strict\n\"compilerOptions\": {}}",
		"node_modules/x/c.ts": typeScriptProgram, "env/lib/site-packages/d.py": pythonProgram,
	} {
		u.write("all/"+name, content)
	}
	assert.Equal(t, "✓ all/a.ts\n✓ all/deep/b.py\n", u.runmesh(0, "validate", "all").stdout)
	assert.Regexp(t, `^✓ all/a.ts +in-ts@\S+\n✓ all/deep/b.py +in-py@\S+\n$`, u.runmesh(0, "register", "all").stdout)
	assert.Contains(t, u.runmesh(0, "graph", "all/a.ts").stdout, "main")
	assert.Contains(t, u.runmesh(2, "validate", "all/helper.py").stderr, "all/helper.py:1:1: the file defines no workflow")
	assert.Contains(t, u.runmesh(3, "run", "absent.ts").stderr, "absent.ts: no such file")
}

func TestAProgramsMistakesAreShownInItsOwnFiles(t *testing.T) {
	u := newUser(t)
	u.write("typo.ts", strings.Replace(typeScriptProgram, `" }`, `", timout: "5s" }`, 1))
	for _, verb := range []string{"validate", "graph", "register", "run"} {
		assert.Regexp(t, `(?m)^typo.ts:2:42: unknown key "timout"; did you mean "timeout"\?$`, u.runmesh(2, verb, "typo.ts").stderr, verb)
	}
	for _, size := range []int{1 << 20, 10 << 20} {
		u.write("large.py", pythonProgram+"# "+strings.Repeat("x", size))
		assert.Regexp(t, `(?m)^large.py:2:2: .*limits.workflow_source.*set-up workflow`, u.runmesh(2, "register", "large.py").stderr)
	}
}
