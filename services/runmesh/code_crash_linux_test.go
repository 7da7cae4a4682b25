package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// visits is a record, outside the mesh, of each time that a step of the wide program has run. It keeps those
// whose names start with "held" waiting until it is opened.
type visits struct {
	config string
	open   func()
	came   chan string
}

func newVisits(t *testing.T) *visits {
	gate := make(chan struct{})
	v := &visits{open: sync.OnceFunc(func() { close(gate) }), came: make(chan string, 1000)}
	v.config = followScript(t, func(c cue) map[string]any {
		if v.came <- c.last(); strings.HasPrefix(c.last(), "held") {
			<-gate
		}
		return map[string]any{"content": c.last()}
	})
	t.Cleanup(v.open)
	return v
}

// take returns the next so many, sorted.
func (v *visits) take(count int) (names []string) {
	for range count {
		names = append(names, <-v.came)
	}
	slices.Sort(names)
	return names
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%s-%02d", prefix, i))
	}
	return names
}

func (c coder) awaitCompleted(id string, count int) {
	for e, err := range c.c.Watch(c.t.Context(), id, client.WatchOptions{}) {
		require.NoError(c.t, err)
		require.Nil(c.t, e.GetStepFailed())
		if e.GetStepCompleted() != nil {
			if count--; count == 0 {
				return
			}
		}
	}
}

func TestAProgramThatIsKilledHalfwayRepeatsNoFinishedStep(t *testing.T) {
	t.Parallel()
	for _, l := range languages {
		t.Run(l.extension, func(t *testing.T) {
			l.need(t)
			u, outside := newUser(t), newVisits(t)
			u.copyPrograms()
			u.configure(outside.config)
			server, _, before := startDev(u)
			c := coder{u, l, before}
			c.runmesh(0, "register", c.file("wide"))
			held := numbered("held", 25)
			all := slices.Concat(held, numbered("quick", 25))
			wide := c.begin("wide-"+l.extension, map[string]any{"names": all})
			c.awaitCompleted(wide, 25)
			require.Equal(t, all, outside.take(50))
			once := c.begin("wide-"+l.extension, map[string]any{"names": []string{"held-once"}, "once": true})
			outside.take(1)

			require.NoError(t, server.command.Process.Kill())
			server.end(-1)
			outside.open()
			_, _, c.c = startDev(u)

			run, _ := c.finish(wide)
			assert.Equal(t, jsontext.Of(all), run.GetOutput().GetText(), "%v", run.GetError())
			run, events := c.finish(once)
			assert.Equal(t, []string{"caught engine interrupted sandbox-broker"}, logOf(events))
			assert.Equal(t, []string{"engine", "interrupted", "main.held-once"}, []string{run.GetError().GetKind(), run.GetError().GetCode(), run.GetError().GetStep()})
			assert.Equal(t, held, outside.take(len(outside.came)), "only the steps that were cut off run again, and each once")
		})
	}
}

func TestAProgramsCommandEndsWithItInALocalSandbox(t *testing.T) {
	t.Parallel()
	for _, l := range languages {
		t.Run(l.extension, func(t *testing.T) {
			l.need(t)
			u := newUser(t)
			u.copyPrograms()
			u.write("runmesh.yaml", anyMachine)
			server, _, dialled := startDev(u)
			c, path := coder{u, l, dialled}, filepath.Join(u.dir, "pipe")
			require.NoError(t, syscall.Mkfifo(path, 0o600))
			c.runmesh(0, "register", c.file("holding"))
			c.begin("holding", path)
			pipe, err := os.Open(path)
			require.NoError(t, err)
			defer pipe.Close()
			_, err = io.ReadFull(pipe, make([]byte, len("held\n")))
			require.NoError(t, err)

			require.NoError(t, server.command.Process.Kill())
			server.end(-1)

			rest, err := io.ReadAll(pipe)
			require.NoError(t, err)
			assert.Empty(t, string(rest), "it would run beside its own repetition")
		})
	}
}

func TestAProgramOutlivesItsScheduler(t *testing.T) {
	for _, l := range languages {
		l.need(t)
	}
	u, outside := newUser(t), newVisits(t)
	u.copyPrograms()
	p := startProcesses(u, outside.config)
	u.env = append(u.env, "RUNMESH_ADDR="+p.addresses[mesh.APIGateway])
	c, names := coder{user: u, c: p.dial(meshtest.Token)}, []string{"held-1", "held-2", "quick"}
	var runs []string
	for _, c.language = range languages {
		c.runmesh(0, "register", c.file("wide"))
		id := c.begin("wide-"+c.extension, map[string]any{"names": names})
		c.awaitCompleted(id, 1)
		runs = append(runs, id)
		require.Equal(t, names, outside.take(3))
	}

	p.kill(mesh.Scheduler)
	outside.open()
	p.start(mesh.Scheduler)

	for _, id := range runs {
		run, events := c.finish(id)
		assert.Equal(t, jsontext.Of(names), run.GetOutput().GetText(), "%v", run.GetError())
		assert.Len(t, events["sandbox.command_started"], 1)
	}
	assert.Empty(t, outside.came, "no step ran again")
}
