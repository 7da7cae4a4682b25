package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKeysFromTheCommandLine(t *testing.T) {
	u := newUser(t)
	made := u.runmesh(0, "keys", "create", "ada", "--tenant", "acme", "--role", "admin", "--ttl", "90d")
	assert.Regexp(t, `^rmk_acme\.\S+\n$`, made.stdout)
	assert.Regexp(t, `acme +ada +admin .* active until`, u.runmesh(0, "keys", "list", "--tenant", "-").stdout)
	u.runmesh(0, "keys", "revoke", regexp.MustCompile(`key_\w+`).FindString(made.stderr))
	assert.Contains(t, u.runmesh(0, "keys", "list", "--tenant", "acme", "--json").stdout, `"revokeTime": "`)
	assert.Contains(t, u.runmesh(2, "keys", "create", "ada", "--role", "king").stderr, "viewer, developer")

	mesh := u.runmesh(0, "keys", "mesh").stdout
	assert.Regexp(t, `^did:key:\w+\n$`, mesh)
	assert.Regexp(t, `(?s)tenant +default.*role +operator.*`+strings.TrimSpace(mesh), u.runmesh(0, "keys", "whoami").stdout)

	u.write("short.yaml", `{name: short, steps: [{id: a, set: 1}]}`)
	run := regexp.MustCompile(`run_\w+`).FindString(u.runmesh(0, "run", "short.yaml").stderr)
	assert.Regexp(t, `^rmr_\S+\n$`, u.runmesh(0, "runs", "token", run, "--allow", "approve,cancel", "--ttl", "1h").stdout)
	u.runmesh(2, "runs", "token", run, "--allow", "everything")
	u.runmesh(3, "runs", "token", "run_missing")
}
