package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/audit"
	"github.com/runmesh/runmesh/services/internal/signer"
)

const card = "0000-1111-2222"

var anyRunID = regexp.MustCompile(`run_\w+`)

// exported returns the lines of a run's record, and the key of the mesh that signed them.
func (u *user) exported(id string) (lines []string, mesh string) {
	lines = slices.Collect(strings.Lines(u.runmesh(0, "runs", "export", id).stdout))
	var first struct{ Commit struct{ Mesh string } }
	require.NoError(u.t, json.Unmarshal([]byte(lines[0]), &first))
	return lines, first.Commit.Mesh
}

func TestARecordVerifiesUntilAnythingInItChanges(t *testing.T) {
	u := newUser(t)
	u.script(`
lead: [{calls: [{tool: delegate, with: {agent: scout, task: Look.}}]}, {text: Done.}]
scout: [{text: "<b> & \u2028 é"}]
`)
	u.write("w.yaml", `
name: w
redact: {keys: [card]}
agents:
  lead: {model: s/lead, subagents: [scout]}
  scout: {model: s/scout}
steps: [{id: ask, agent: lead, prompt: Go.}, {id: exact, set: 9007199254740993}]
`)
	id := anyRunID.FindString(u.runmesh(0, "run", "w.yaml", "--input", `{"card":"`+card+`"}`).stderr)
	lines, mesh := u.exported(id)
	whole := strings.Join(lines, "")
	require.Greater(t, len(lines), 3)
	assert.NotContains(t, whole, card)
	assert.Regexp(t, `"redacted":true.*"digest":"[0-9a-f]{64}"}\]`, lines[0])
	assert.NotContains(t, lines[0], `"bytes"`)

	u.write("record.jsonl", "\ufeff"+strings.ReplaceAll(whole, "\n", "\r\n")+"\r\n")
	u.write("mesh.did", mesh+"\r\n")
	assert.Regexp(t, `(?s)sealed by the mesh.*principal +operator.*run.completed.*redacted: [1-9]\n.*ask · did:key:\w+.*ask/scout\[0\] · did:key:\w+ · models:s:call`,
		u.runmesh(0, "runs", "verify", "record.jsonl", "--key", "@mesh.did").stdout)
	assert.Contains(t, u.runmesh(2, "runs", "verify", "record.jsonl").stderr, "runmesh keys mesh")
	stranger := signer.New([]byte("another mesh")).DID
	assert.Contains(t, u.runmesh(1, "runs", "verify", "record.jsonl", "--key", stranger).stderr, "commit 1: it claims to be from the mesh "+mesh)

	refused := func(place int, key string, changed []string) {
		t.Helper()
		_, err := audit.Verify(strings.NewReader(strings.Join(changed, "")), key)
		require.Error(t, err)
		assert.Regexp(t, fmt.Sprintf(`^commit %d: `, place+1), err.Error())
	}
	refused(0, stranger, []string{strings.ReplaceAll(whole, mesh, stranger)})
	random := rand.New(rand.NewPCG(1, 1))
	for i, line := range lines {
		refused(i, mesh, slices.Delete(slices.Clone(lines), i, i+1))
		if i > 0 {
			swapped := slices.Clone(lines)
			swapped[i-1], swapped[i] = swapped[i], swapped[i-1]
			refused(i-1, mesh, swapped)
			refused(i, mesh, slices.Insert(slices.Clone(lines), i, lines[i-1]))
		}
		for _, start := range []string{`{"commit":{},"Commit":`, `{"commit":{},"commit":`, `{"Commit":`, `{"signature":"","commit":`, `{"note":1,"commit":`} {
			refused(i, mesh, slices.Replace(slices.Clone(lines), i, i+1, strings.Replace(line, `{"commit":`, start, 1)))
		}
		for range 40 {
			changed := []byte(line)
			changed[random.IntN(len(line)-1)] ^= 1
			refused(i, mesh, slices.Replace(slices.Clone(lines), i, i+1, string(changed)))
		}
	}
	_, err := audit.Verify(strings.NewReader(whole+lines[0]), mesh)
	assert.ErrorContains(t, err, "the file goes on")

	u.env = append(u.env, "RUNMESH_SECRET=that of some other mesh")
	assert.Contains(t, u.runmesh(1, "runs", "export", id).stderr, "does not have this mesh's seal")
}

func TestTheRecordOfARunThatWaitsHasNoSeal(t *testing.T) {
	u := newUser(t)
	u.write("w.yaml", `{name: w, steps: [{id: ask, approval: {message: Go}}]}`)
	run := u.start("run", "w.yaml")
	id := run.await(`runmesh approvals approve (\S+) `)
	lines, mesh := u.exported(id)
	u.write("record.jsonl", strings.Join(lines, ""))
	assert.Contains(t, u.runmesh(0, "runs", "verify", "record.jsonl", "--key", mesh).stdout, "had not ended")
	u.runmesh(0, "approvals", "approve", id)
	run.end(0)
}
