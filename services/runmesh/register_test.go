package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	borrowingWorkflow = "name: borrower\nuses: [lender]\nsteps: [{id: greet, tool: hello}]\n"
	lendingWorkflow   = "name: lender\ntools: {hello: {run: echo hello}}\n"
)

func TestRegisterPutsLendersFirst(t *testing.T) {
	u := newUser(t)
	u.write("all/a.yaml", borrowingWorkflow)
	u.write("all/b.yaml", "name: orphan\nuses: [absent]\nsteps: [{id: a, set: 1}]\n")
	u.write("all/shared/deep/z.yaml", lendingWorkflow)
	u.write("all/.git/hidden.yaml", echoWorkflow)
	registered := u.runmesh(2, "register", "all")
	assert.Regexp(t, `^✓ all/shared/deep/z.yaml .*\n✓ all/a.yaml .*\n$`, registered.stdout)
	assert.Regexp(t, `all/b.yaml:2:\d+: .*absent`, registered.stderr)

	drawn := u.runmesh(0, "graph", "all/a.yaml").stdout
	assert.Regexp(t, `^flowchart(?s:.*)greet`, drawn)
	assert.Equal(t, drawn, u.runmesh(0, "graph", "borrower").stdout)
}

func TestDevWatchRegistersWhatChanges(t *testing.T) {
	u := newUser(t)
	u.write("all/a.yaml", borrowingWorkflow)
	u.write("all/echo.yaml", echoWorkflow)
	dev := u.start("dev", "--watch", "all", "--data", "all/data", "--http", freePort, "--grpc", freePort, "--nats", freePort, "--log-level", "error")
	next := func() string { return dev.await(`^(?:✓ )?(all/[\w/]+.yaml:?)`) }
	assert.Equal(t, []string{"all/a.yaml:", "all/echo.yaml"}, []string{next(), next()})

	u.write("all/data/written-by-a-sandbox.yaml", "name: no\nsteps: [{id: a, set: 1}]\n")
	u.write("all/new/z.yaml", lendingWorkflow)
	assert.Equal(t, []string{"all/new/z.yaml", "all/a.yaml"}, []string{next(), next()}, "a file is tried again once its lender is there")

	for _, description := range []string{"first", "second"} {
		u.write("all/new/.z.yaml.tmp", lendingWorkflow+"description: "+description+"\n")
		require.NoError(t, os.Rename(filepath.Join(u.dir, "all/new/.z.yaml.tmp"), filepath.Join(u.dir, "all/new/z.yaml")))
		assert.Equal(t, "all/new/z.yaml", next())
	}
	listed := u.runmesh(0, "workflows", "list", "--data", "all/data").stdout
	assert.Regexp(t, `^NAME.*\nborrower.*\necho.*\nlender.*second\n(pattern-.*\n)+$`, listed)
	dev.interrupt()
	assert.NotContains(t, dev.end(0), "✓")
}
