package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

// The belongings are one of each thing that a mesh stores. The fixtures in testdata/formats hold them, so
// what checkBelongings asks of a format must stay true of its fixture.

const belongingsConfig = anyMachine + "models: {providers: {s: {kind: script, file: script.yaml}}}\n"

const belongingsScript = "chat: [{text: First.}, {text: Second.}]\n"

var belongings = []struct{ name, source, restsAt, output string }{
	{"base", `sandbox: {snapshot: true}
steps: [{id: make, run: echo base > base}]
output: made`, "run.completed", `"made"`},
	{"large", `steps: [{id: say, run: 'head -c 100000 /dev/zero | tr "\0" x'}]
output: ${{ size(steps.say.stdout) }}`, "run.completed", "100000"},
	{"chat", `agents: {a: {model: s/chat}}
steps: [{id: ask, agent: a, prompt: Hello., conversation: one}]
output: ${{ steps.ask.text }}`, "run.completed", `"First."`},
	{"gate", `sandbox: {from: base, secrets: [WORD]}
steps:
  - {id: before, run: echo before > kept}
  - {id: gate, approval: {message: Go}}
  - {id: after, run: 'cat base kept "$RUNMESH_FILES/note"; echo ${#WORD}'}
output: ${{ steps.after.stdout }}`, "approval.requested", `"base\nbefore\nnoted\n12\n"`},
	{"leaf", `steps: [{id: hear, wait: {event: go}}]
output: heard`, "step.started", `"heard"`},
	{"parent", `steps: [{id: child, workflow: queued}]
output: ${{ steps.child }}`, "tool.started", `"worked"`},
	{"nap", `steps: [{id: nap, sleep: 3s}]
output: woken`, "step.started", `"woken"`},
}

func (u *user) configureBelongings() {
	u.write("runmesh.yaml", belongingsConfig)
	u.write("script.yaml", belongingsScript)
}

// awaitEvent returns a run's first event of a type.
func awaitEvent(t *testing.T, c *client.Client, run, eventType string) *eventv1.Event {
	t.Helper()
	var last *eventv1.Event
	for e, err := range c.Watch(t.Context(), run, client.WatchOptions{}) {
		require.NoError(t, err)
		if last = e; e.GetType() == eventType {
			return e
		}
	}
	require.FailNow(t, "the run ended with no "+eventType, "%v", last)
	return nil
}

// storeBelongings makes them in the tenant acme, and returns the token of a key there.
func storeBelongings(t *testing.T, operator *client.Client, dial func(token string) *client.Client) string {
	ctx := t.Context()
	key, err := operator.CreateKey(ctx, "keeper", keyv1.Role_ROLE_ADMIN, client.KeyOptions{Tenant: "acme"})
	require.NoError(t, err)
	c := dial(key.GetToken())
	_, err = c.PutSecret(ctx, "WORD", "twelve-chars", client.SecretOptions{AllowEnv: true})
	require.NoError(t, err)
	note, err := c.Upload(ctx, "note", strings.NewReader("noted\n"))
	require.NoError(t, err)
	mustRegister(t, c, "name: queued\nconcurrency: {limit: 1}\ntools: {work: {worker: q}}\nsteps: [{id: work, tool: work}]\noutput: ${{ steps.work }}")
	for _, b := range belongings {
		mustRegister(t, c, "name: %s\n%s", b.name, b.source)
		run, err := c.Start(ctx, b.name, client.StartOptions{IdempotencyKey: "kept", Attachments: []string{note.GetId()}})
		require.NoError(t, err)
		awaitEvent(t, c, run.GetId(), b.restsAt)
	}
	return key.GetToken()
}

// checkBelongings takes the waiting runs to their ends.
func checkBelongings(t *testing.T, c *client.Client) {
	ctx := t.Context()
	work := client.Handle("work", func(context.Context, client.ToolCall, any) (string, error) { return "worked", nil })
	// It can drain only while the server is there.
	defer meshtest.Go(t, func(ctx context.Context) error {
		return c.Work(ctx, "q", client.WorkerOptions{Log: slog.New(slog.DiscardHandler)}, work)
	})()
	for _, b := range belongings {
		var found []*runv1.Run
		for run, err := range c.Runs(ctx, client.ListOptions{Workflow: b.name}) {
			require.NoError(t, err)
			found = append(found, run)
		}
		require.Len(t, found, 1, b.name)
		id := found[0].GetId()
		switch b.name {
		case "gate":
			require.NoError(t, c.Approve(ctx, id, awaitEvent(t, c, id, b.restsAt).GetApprovalRequested().GetId(), client.DecisionOptions{}))
		case "leaf":
			_, err := c.Signal(ctx, id, "go", client.SignalOptions{})
			require.NoError(t, err)
		}
		run, err := c.Wait(ctx, id)
		require.NoError(t, err)
		assert.Equal(t, b.output, run.GetOutput().GetText(), "%s: %v", b.name, run.GetError())
		assert.NoError(t, c.Export(ctx, id, io.Discard), b.name)
	}
	_, messages, err := c.Conversation(ctx, "chat", "a", "one")
	require.NoError(t, err)
	assert.Len(t, messages, 2)
	assert.Equal(t, `"worked"`, runToEnd(t, c, "queued").GetOutput().GetText())
}

// startDev runs a server whose token and secret are in its data folder, and returns the operator's client.
func startDev(u *user) (server *background, dial func(token string) *client.Client, operator *client.Client) {
	address := reserve(u.t)
	server = u.start("dev", "--grpc", address, "--http", freePort, "--nats", freePort)
	server.await("is ready")
	dial = func(token string) *client.Client {
		c, err := client.Dial(address, token)
		require.NoError(u.t, err)
		u.t.Cleanup(func() { _ = c.Close() })
		return c
	}
	token, err := os.ReadFile(filepath.Join(u.data(), "token"))
	require.NoError(u.t, err)
	return server, dial, dial(strings.TrimSpace(string(token)))
}

// on returns the same user with another data folder.
func (u *user) on(data string) *user {
	moved := *u
	moved.env = append([]string{"RUNMESH_DATA=" + data}, slices.DeleteFunc(slices.Clone(u.env), func(v string) bool { return strings.HasPrefix(v, "RUNMESH_DATA=") })...)
	return &moved
}
