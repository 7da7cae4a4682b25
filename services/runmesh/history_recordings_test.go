package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const thinkerRecording = "think.recording.yaml"

// recordThinker leaves the user with a workflow and its recording, and with no model or sandbox.
func (u *user) recordThinker() (recording string) {
	assert.Empty(u.t, u.runmesh(0, "runs", "record", u.runThinker()).stderr)
	for _, name := range []string{"runmesh.yaml", "script.yaml"} {
		require.NoError(u.t, os.Remove(filepath.Join(u.dir, name)))
	}
	return u.read(thinkerRecording)
}

func TestRecordReplacesNothingUnlessForced(t *testing.T) {
	u := newUser(t)
	id := u.runThinker()
	u.write(thinkerRecording, "mine")
	assert.Contains(t, u.runmesh(2, "runs", "record", id).stderr, "--force")
	assert.Equal(t, "mine", u.read(thinkerRecording))
	u.runmesh(0, "runs", "record", id, "--force")
	assert.Equal(t, u.read(thinkerRecording), u.runmesh(0, "runs", "record", id, "--out", "-").stdout)
	assert.Contains(t, u.runmesh(2, "runs", "record", id, "--out", "absent/r.yaml").stderr, "cannot be written")
	assert.NotContains(t, u.runmesh(0, "validate", ".").stdout, thinkerRecording)
}

func TestARecordingReplaysDiffersAndIsUpdated(t *testing.T) {
	u := newUser(t)
	recording := u.recordThinker()
	assert.Equal(t, "✓ "+thinkerRecording+"\n\n1 passed\n", u.runmesh(0, "test").stdout)
	u.runmesh(0, "test", "--update")
	assert.Equal(t, recording, u.read(thinkerRecording))

	u.write("think.yaml", strings.Replace(thinkerWorkflow, "Think hard.", "Think twice.", 1))
	assert.Regexp(t, `(?s)^✗ think.recording.yaml  differs\n.*\n-[^\n]*Think hard.*\n\+[^\n]*Think twice.*\n1 differed\n$`, u.runmesh(1, "test").stdout)
	assert.Equal(t, recording, u.read(thinkerRecording))

	path := filepath.Join(u.dir, thinkerRecording)
	require.NoError(t, os.Chmod(path, 0o640))
	assert.Contains(t, u.runmesh(0, "test", "--update").stdout, "1 updated")
	updated := u.read(thinkerRecording)
	assert.Contains(t, updated, "Think twice.")
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())
	u.runmesh(0, "test")

	u.write("think.yaml", strings.Replace(thinkerWorkflow, "Think hard.}", "Think twice.}, {id: more, run: date}", 1))
	assert.Regexp(t, `cannot be updated: .*more`, u.runmesh(1, "test", "--update").stderr)
	assert.Equal(t, updated, u.read(thinkerRecording))
}

func TestARunWhoseOutputHasTheTimesOfToolCallsReplays(t *testing.T) {
	u := newUser(t)
	u.script(thinkerScript)
	u.write("think.yaml", strings.Replace(thinkerWorkflow, "steps.ask.text", "steps.ask", 1))
	assert.Empty(t, u.runmesh(0, "runs", "record", u.runmesh(0, "run", "think.yaml").runID()).stderr)
	u.runmesh(0, "test")
}

func TestADamagedRecordingIsNamedAndTheRestGoOn(t *testing.T) {
	u := newUser(t)
	recording := u.recordThinker()
	for _, damaged := range []string{"", "[", "\xff\xfe\xfd", thinkerWorkflow, recording[:len(recording)/2]} {
		u.write("tests/a.recording.yaml", damaged)
		u.write("tests/b.recording.yaml", "\ufeff"+strings.ReplaceAll(recording, "\n", "\r\n"))
		tested := u.runmesh(2, "test", "tests")
		assert.Regexp(t, `tests/a.recording.yaml.*damaged`, tested.stderr)
		assert.Contains(t, tested.stdout, "✓ tests/b.recording.yaml\n\n1 passed · 1 could not be replayed\n")
	}
}

func TestARecordingsWorkflowIsFoundByItsName(t *testing.T) {
	u := newUser(t)
	assert.Contains(t, u.runmesh(2, "test").stderr, "runmesh runs record")
	u.runmesh(3, "test", "absent.recording.yaml")
	recording := u.recordThinker()
	u.write(".hidden/x.recording.yaml", "[")
	u.write("node_modules/x.recording.yaml", "[")
	u.write("echo.yaml", echoWorkflow)
	u.write("input.json", `{"name": "think"}`)
	u.write("tests/near.recording.yaml", recording)
	assert.Contains(t, u.runmesh(0, "test").stdout, "2 passed")

	u.write("tests/deep/far.recording.yaml", recording)
	assert.Contains(t, u.runmesh(2, "test", "tests/deep").stderr, `has the workflow "think"; name its file with --workflow`)
	u.runmesh(0, "test", "tests/deep", "--workflow", "think.yaml")
	u.write("tests/twin.yaml", thinkerWorkflow)
	assert.Contains(t, u.runmesh(2, "test", "tests/near.recording.yaml").stderr, "several files (tests/twin.yaml, think.yaml)")

	u.write("think.yaml", strings.Replace(thinkerWorkflow, "prompt:", "promt:", 1))
	assert.Regexp(t, `(?m)^think.yaml:5:\d+: .*promt`, u.runmesh(2, "test", thinkerRecording).stderr)
	u.write("think.yaml", thinkerWorkflow+"[")
	assert.Contains(t, u.runmesh(2, "test", thinkerRecording).stderr, "runmesh validate think.yaml")
}

func TestAReplayFindsTheWorkflowsThatItsOwnUses(t *testing.T) {
	u := newUser(t)
	u.script(thinkerScript)
	u.write("flows/think.yaml", thinkerWorkflow)
	u.write("flows/user.yaml", "name: user\nuses: [think]\nsteps: [{id: ask, agent: thinker, prompt: Go.}]\noutput: ${{ steps.ask.text }}\n")
	u.runmesh(0, "register", "flows")
	u.runmesh(0, "runs", "record", u.runmesh(0, "run", "user").runID())
	u.runmesh(0, "test", "--workflow", "flows/user.yaml")

	u.write("flows/think.yaml", strings.Replace(thinkerWorkflow, "tools:", "tols:", 1))
	assert.Regexp(t, `(?m)^flows/think.yaml:4:\d+: .*tols`, u.runmesh(2, "test", "--workflow", "flows/user.yaml").stderr)
	u.write("flows/think.yaml", echoWorkflow)
	assert.Contains(t, u.runmesh(2, "test", "--workflow", "flows/user.yaml").stderr, `"think", which flows/user.yaml needs`)
}
