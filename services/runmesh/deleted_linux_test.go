package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAKilledSandboxIsNotBackAfterSIGKILL(t *testing.T) {
	u := newUser(t)
	u.write("runmesh.yaml", anyMachine)
	args, _ := dev(u)
	server := u.start(args...)
	server.await("is ready")
	kept := strings.TrimSpace(u.runmesh(0, "sandboxes", "create").stdout)
	killed := strings.TrimSpace(u.runmesh(0, "sandboxes", "create").stdout)
	u.runmesh(0, "sandboxes", "extend", killed, "2h")
	u.runmesh(0, "sandboxes", "kill", killed)

	require.NoError(t, server.command.Process.Kill())
	server.end(-1)
	u.start(args...).await("is ready")
	listed := u.runmesh(0, "sandboxes", "list").stdout
	assert.Contains(t, listed, kept)
	assert.NotContains(t, listed, killed)
	u.runmesh(0, "sandboxes", "kill", kept)
}
