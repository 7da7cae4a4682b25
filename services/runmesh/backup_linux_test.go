package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const busyWorkflow = `
name: busy
concurrency: {limit: 6}
steps:
  - {id: first, run: echo one > file}
  - {id: nap, sleep: "${{ input.nap }}"}
  - {id: second, run: echo two >> file; cat file}
output: ${{ steps.second.stdout }}
`

// keepBusy has runs start, end and be deleted, and a secret replaced, until stop is called. It sends the
// id of each run that will stay.
func keepBusy(t *testing.T, c *client.Client, acknowledged chan<- string) (stop func()) {
	mustRegister(t, c, "%s", busyWorkflow)
	var busy sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	repeat := func(work func() error) {
		busy.Go(func() {
			for range 2000 {
				if err := work(); ctx.Err() != nil || !assert.NoError(t, err) {
					return
				}
			}
		})
	}
	for _, nap := range []string{"1ms", "1ms", "1ms", "2s", "2s"} {
		repeat(func() error {
			run, err := c.Start(ctx, "busy", client.StartOptions{Input: map[string]string{"nap": nap}})
			if err == nil {
				acknowledged <- run.GetId()
				_, err = c.Wait(ctx, run.GetId())
			}
			return err
		})
	}
	repeat(func() error {
		run, err := c.StartAndWait(ctx, "busy", client.StartOptions{Input: map[string]string{"nap": "1ms"}}, new(string))
		if err != nil {
			return err
		}
		return c.Delete(ctx, run.GetId())
	})
	repeat(func() error {
		_, err := c.PutSecret(ctx, "WORD", "TWELVE-CHARS", client.SecretOptions{AllowEnv: true})
		return err
	})
	return func() {
		cancel()
		busy.Wait()
	}
}

func TestABackupTakenUnderLoadRestoresIntoACluster(t *testing.T) {
	u := newUser(t)
	u.configureBelongings()
	server, dial, operator := startDev(u)
	token := storeBelongings(t, operator, dial)
	before := backUpUnderLoad(u, dial(token), "b.zip")
	server.terminate()
	server.end(0)

	u = u.on(t.TempDir())
	url := startNATSCluster(t)
	u.env = append(u.env, "RUNMESH_NATS="+url, "RUNMESH_TOKEN="+meshtest.Token)
	assert.Contains(t, u.runmesh(1, "restore", "b.zip").stderr, "--show-secret")
	u.env = append(u.env, "RUNMESH_SECRET="+strings.TrimSpace(u.runmesh(0, "restore", "b.zip", "--show-secret").stdout))
	u.runmesh(0, "restore", "b.zip")
	c := serveAll(u).dial(token)
	assert.Contains(t, u.runmesh(1, "restore", "b.zip").stderr, "stop every service")

	checkBelongings(t, c)
	checkPublishedOnce(t, url, finishBusy(t, c, before))
	// A checkpoint of several packs, which a cluster takes only one at a time.
	mustRegister(t, c, "name: large\nsteps: [{id: write, run: head -c 4000000 /dev/urandom > file}]\noutput: done")
	_, err := c.StartAndWait(t.Context(), "large", client.StartOptions{}, new(string))
	require.NoError(t, err)

	// And back, from the cluster under load to one machine.
	before = backUpUnderLoad(u, c, "again.zip")
	u = u.on(t.TempDir())
	u.runmesh(0, "restore", "again.zip", "--data", u.data())
	u.env = append(u.env, "RUNMESH_TOKEN=")
	_, dial, _ = startDev(u)
	finishBusy(t, dial(token), before)
	u.env = append(u.env, "RUNMESH_SECRET=another-secret-0123456789")
	assert.Contains(t, u.runmesh(1, "backup", "wrong.zip").stderr, "not the one that this mesh runs with")
}

// backUpUnderLoad returns the runs that were acknowledged before it began.
func backUpUnderLoad(u *user, c *client.Client, file string) (before []string) {
	acknowledged := make(chan string, 10_000)
	defer keepBusy(u.t, c, acknowledged)()
	for len(before) < 20 {
		before = append(before, <-acknowledged)
	}
	u.runmesh(0, "backup", file)
	return before
}

// finishBusy returns the count of events of each run of the load, once it has completed.
func finishBusy(t *testing.T, c *client.Client, acknowledged []string) map[string]int64 {
	lastSeqs := map[string]int64{}
	for listed, err := range c.Runs(t.Context(), client.ListOptions{Workflow: "busy"}) {
		require.NoError(t, err)
		run, err := c.Wait(t.Context(), listed.GetId())
		require.NoError(t, err)
		assert.Equal(t, `"one\ntwo\n"`, run.GetOutput().GetText(), "%v", run.GetError())
		lastSeqs[run.GetId()] = run.GetLastSeq()
	}
	for _, id := range acknowledged {
		assert.Contains(t, lastSeqs, id)
	}
	return lastSeqs
}

// checkPublishedOnce reads EVENTS, on three servers, until it has given each of some runs' events in order.
func checkPublishedOnce(t *testing.T, url string, lastSeqs map[string]int64) {
	js, err := topology.Dial(url, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer js.Conn().Close()
	stream, err := topology.Find(t.Context(), js, topology.EventsStream)
	require.NoError(t, err)
	assert.Equal(t, 3, stream.CachedInfo().Config.Replicas)
	consumer, err := stream.OrderedConsumer(t.Context(), jetstream.OrderedConsumerConfig{})
	require.NoError(t, err)
	messages, err := consumer.Messages()
	require.NoError(t, err)
	defer messages.Stop()
	for seen := map[string]int64{}; len(lastSeqs) > 0; {
		message, err := messages.Next(jetstream.NextMaxWait(time.Minute))
		require.NoError(t, err)
		e := &eventv1.Event{}
		require.NoError(t, proto.Unmarshal(message.Data(), e))
		seen[e.GetRunId()]++
		require.Equal(t, seen[e.GetRunId()], e.GetSeq())
		if e.GetSeq() == lastSeqs[e.GetRunId()] {
			delete(lastSeqs, e.GetRunId())
		}
	}
}

func TestARestoredRunDoesNotFindTheFilesOfItsFuture(t *testing.T) {
	u := newUser(t)
	u.configure("")
	server, _, c := startDev(u)
	mustRegister(t, c, `name: w
steps:
  - {id: first, run: echo one > file}
  - {id: hear, wait: {event: go}}
  - {id: second, run: echo two >> file; cat file}
  - {id: gate, approval: {message: Go}}`)
	run, err := c.Start(t.Context(), "w", client.StartOptions{})
	require.NoError(t, err)
	awaitEvent(t, c, run.GetId(), "step.completed")
	u.runmesh(0, "backup", "b.zip")
	goOn := func() {
		_, err = c.Signal(t.Context(), run.GetId(), "go", client.SignalOptions{})
		require.NoError(t, err)
		awaitEvent(t, c, run.GetId(), "approval.requested")
	}
	goOn()
	server.terminate()
	server.end(0)

	require.NoError(t, os.RemoveAll(filepath.Join(u.data(), "nats")))
	u.runmesh(0, "restore", "b.zip")
	_, _, c = startDev(u)
	goOn()
	u.runmesh(0, "approvals", "approve", run.GetId())
	run, err = c.Wait(t.Context(), run.GetId())
	require.NoError(t, err)
	assert.Contains(t, run.GetOutput().GetText(), `"one\ntwo\n"`)
}

func TestWhatCannotBeRestoredIsRefusedWithItsCause(t *testing.T) {
	u := newUser(t)
	assert.Contains(t, u.runmesh(1, "backup", "b.zip").stderr, "there is no mesh in")
	assert.NoFileExists(t, filepath.Join(u.dir, "b.zip"))
	u.write("echo.yaml", echoWorkflow)
	u.runmesh(0, "run", "echo.yaml")
	whole := u.runmesh(0, "backup", "-").stdout
	u.runmesh(0, "backup", "bare.zip", "--without-secret")
	u.write("b.zip", whole)
	u.write("short.zip", whole[:len(whole)/2])
	at := strings.Index(whole, "JOURNAL/0") + 60
	u.write("changed.zip", whole[:at]+string([]byte{^whole[at]})+whole[at+1:])

	assert.Contains(t, u.runmesh(1, "restore", "b.zip").stderr, "there is a mesh here already")
	assert.Contains(t, u.runmesh(2, "restore", "short.zip", "--data", "new").stderr, "cut short")
	assert.Contains(t, u.runmesh(1, "restore", "changed.zip", "--data", "new").stderr, "damaged in JOURNAL/0")
	assert.Contains(t, u.runmesh(1, "restore", "changed.zip", "--check").stderr, "damaged in JOURNAL/0")
	assert.Contains(t, u.runmesh(1, "restore", "bare.zip", "--data", "new").stderr, "the backup does not hold it")
	u.runmesh(3, "restore", "none.zip")
	assert.NoDirExists(t, filepath.Join(u.dir, "new"))
	assert.Contains(t, u.runmesh(0, "runs", "list").stdout, "echo")
}

func TestARestoreThatWasCutOffKeepsServicesAwayAndCanBeRepeated(t *testing.T) {
	u := newUser(t)
	u.write("echo.yaml", echoWorkflow)
	u.runmesh(0, "run", "echo.yaml")
	u.runmesh(0, "backup", "b.zip")
	u.write("new/token.new/in-the-way", "")
	u.runmesh(1, "restore", "b.zip", "--data", "new")
	require.NoError(t, os.RemoveAll(filepath.Join(u.dir, "new/token.new")))
	assert.Contains(t, u.runmesh(1, "run", "echo.yaml", "--data", "new").stderr, "a restore has not finished")
	u.runmesh(0, "restore", "b.zip", "--data", "new")
	assert.Contains(t, u.runmesh(0, "runs", "list", "--data", "new").stdout, "echo")
}
