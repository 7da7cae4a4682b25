package bundle_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/runmesh/internal/bundle"
	"github.com/runmesh/runmesh/services/scheduler"
)

type files map[string]string

// read bundles the entry in a folder of its own, and checks the result as a server would.
func (f files) read(t *testing.T, entry string) (source string, err error) {
	t.Chdir(t.TempDir())
	for name, content := range f {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o644))
	}
	limits := config.Default().Limits
	workflow, err := bundle.Read(entry, limits)
	if err != nil {
		return "", err
	}
	if problems, invalid := errors.AsType[*yamldoc.Problems](scheduler.Validate(workflow.Source, limits)); invalid {
		return "", workflow.Blame(problems.List)
	}
	return workflow.Source, nil
}

var programs = map[string]files{
	"app/flow.ts": {
		"app/flow.ts": `import * as code from "runmesh/code";
import { network } from "../common é/policy.js";
import about from "./about.json";
import { word } from "dependency";
const decoy = ` + "`${word}\nvar name = 1;`" + ` + /["'(]/.source, name = "all" as const;
function setup() { return decoy; }
const base = { version: "replaced", timeout: "1h" } satisfies object;
const flow = code.setup<string>({
  ...base, name, // A comment.
  version: about.version, description: ` + "`a\n\"é\" 😀`" + ` + '\x21\\',
  ["input_schema"]: { enum: [-1.5, 1000, 0x10, 9007199254740993n, null, ...[true]] },
  sandbox: { network },
}, setup);
export { flow as default };`,
		"app/about.json":                   `{"version": "v2"}`,
		"common é/policy.ts":               `export const network = { allow: ["example.com"] };`,
		"node_modules/dependency/index.js": `exports.word = "taken in";`,
		"app/unused.ts":                    `"left out"`,
	},
	"app/flow.py": {
		"app/flow.py": `"""Not this:
@workflow(name="other")
import unused
"""
from runmesh import code as mesh
from shared.policy import (NETWORK as network,)
NAME: str = "all"
BASE = dict(timeout="1h")
def later():
    import shared.lazy, json
    yield from f"{ {'a': 1}['a']:#x} {{ \{NAME}"
@mesh.setup(
    version="v" '2', **BASE, name=NAME,  # A comment.
    description=('''a
"\u00e9" \U0001F600\
''' + "\41" r'' '\\'),
    input_schema={"enum": (-1.5, 1_000, 0x10, 9007199254740993, None, *[True])},
    sandbox={"network": network},
)
async def main(input, ctx): ...`,
		"app/shared/policy.py": "from .hosts import HOSTS\nNETWORK = {'allow': HOSTS}",
		"app/shared/hosts.py":  `HOSTS = ["example.com"]`,
		"app/shared/lazy.py":   `"taken in"`,
		"app/unused.py":        `"left out"`,
	},
}

func TestSettingsAreReadAndImportsAreBundled(t *testing.T) {
	for entry, program := range programs {
		source, err := program.read(t, entry)
		require.NoError(t, err)
		var document map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(source), &document))
		delete(document, "steps")
		want, err := jsontext.Compact(`{
			"description": "a\n\"é\" 😀!\\", "input_schema": {"enum": [-1.5, 1000, 16, 9007199254740993, null, true]}, "name": "all",
			"output": "${{ steps.main }}", "sandbox": {"network": {"allow": ["example.com"]}, "snapshot": true}, "timeout": "1h", "version": "v2"
		}`)
		require.NoError(t, err)
		assert.Equal(t, want, jsontext.Of(document), entry)
		assert.Contains(t, source, "taken in", entry)
		assert.NotContains(t, source, "left out", entry)
	}
}

func TestABundleIsTheSameWhereverAndHoweverItsFilesAreSaved(t *testing.T) {
	for entry, program := range programs {
		want, err := program.read(t, entry)
		require.NoError(t, err)
		saved := files{}
		for name, content := range program {
			if saved[name] = content; !strings.Contains(name, "node_modules") {
				saved[name], err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(content, "\n", "\r\n"))
				require.NoError(t, err)
			}
		}
		got, err := saved.read(t, entry)
		require.NoError(t, err)
		assert.Equal(t, want, got, entry)

		absolute, err := filepath.Abs(entry)
		require.NoError(t, err)
		got, err = files{}.read(t, absolute)
		require.NoError(t, err)
		assert.Equal(t, want, got, entry)
	}
}

func TestMistakesInTypeScriptHaveTheirPlace(t *testing.T) {
	const define = "export default workflow("
	for text, want := range map[string]string{
		`const é = ;`:                                               `a.ts:2:11: Unexpected ";"`,
		`export const x = workflow;`:                                `a.ts:1:1: the file defines no workflow`,
		`export default {};`:                                        `a.ts:1:1: the file defines no workflow`,
		`import "absent";` + define + `{name: "a"}, f)`:             "a.ts:2:8: Could not resolve \"absent\"; install the package, or list it in the setting `external`",
		`await 1;` + define + `{name: "a"}, f)`:                     `a.ts:2:1: a program can have no await at the top level`,
		define + `{name: process.env.NAME}, f)`:                     `a.ts:2:32: this is computed`,
		define + `{name: "a", sandbox: {pids: 2 * 3}}, f)`:          `a.ts:2:53: this is computed`,
		define + `{name: "A"}, f)`:                                  `a.ts:2:32: the name "A" must be`,
		define + `{}, f)`:                                           `a.ts:2:25: the workflow has no name`,
		define + `"a", f)`:                                          `a.ts:2:25: expected the settings`,
		define + `{name: "a", steps: []}, f)`:                       "a.ts:2:37: a program takes no `steps`",
		define + `{name: "a", external: "x"}, f)`:                   `a.ts:2:47: expected a list of packages`,
		define + `{name: "a", sandbox}, f)`:                         `b é/c.ts:2:3: unknown key "networc"; did you mean "network"?`,
		`const loop = [loop];` + define + `{name: loop}, f)`:        `the settings have no end here`,
		define + "{name: `a${1 + Math.random()}`, sandbox: {}}, f)": `this is computed`,
	} {
		_, err := files{
			"a.ts": `import { workflow } from "runmesh/code"; import { sandbox } from "./b é/c";` + "\n" + text, "b é/c.ts": "export const sandbox = {\n  networc: 1 };",
		}.read(t, "a.ts")
		assert.ErrorContains(t, err, want, text)
	}
}

func readPython(t *testing.T, text string) error {
	_, err := files{"a.py": "from runmesh.code import workflow; from b import BOX\n" + text + "\ndef main(): pass", "b.py": "BOX = {\n  'networc': 1}"}.read(t, "a.py")
	return err
}

func TestMistakesInPythonHaveTheirPlaceWithNoPython(t *testing.T) {
	t.Setenv("PATH", "")
	for text, want := range map[string]string{
		`é = "open`:                            `a.py:2:5: this string is never closed`,
		`x = [1, (2]`:                          `a.py:2:11: this ] closes no [`,
		`x = {`:                                `a.py:2:5: this { is never closed`,
		`from . import b`:                      `a.py:2:1: this relative import leaves`,
		``:                                     `a.py:1:1: the file defines no workflow`,
		`@workflow`:                            `a.py:2:2: the workflow has no settings`,
		`@workflow("a")`:                       `a.py:2:11: expected a setting with its name`,
		`@workflow(name=f"{x}")`:               `a.py:2:16: this is computed`,
		`@workflow(name="a", sandbox=BOX)`:     `b.py:2:3: unknown key "networc"; did you mean "network"?`,
		"N = 'a'.upper()\n@workflow(name=N)":   `a.py:2:8: this is computed`,
		"N = 'a'\nN += 'b'\n@workflow(name=N)": `a.py:4:16: this is computed`,
		"N = 'a'\nif later:\n  N = 'b'\n@workflow(name=N)":        `a.py:5:16: this is computed`,
		"@workflow(name='a')\ndef f(): pass\n@workflow(name='b')": `a.py:4:2: this is the file's second workflow`,
	} {
		assert.ErrorContains(t, readPython(t, text), want, text)
	}
}

func TestPythonChecksSyntaxAndRunsNothing(t *testing.T) {
	if exec.CommandContext(t.Context(), "python3", "-c", "match 1:\n case _: pass").Run() != nil {
		require.Empty(t, os.Getenv("CI"), "CI must have python3")
		t.Skip("there is no python3")
	}
	assert.ErrorContains(t, readPython(t, "if x\n  pass"), "a.py:2:5: expected ':'")
	require.NoError(t, readPython(t, "open('ran', 'w')\n@workflow(name='a')"))
	assert.NoFileExists(t, "ran")
}
