// Package clienttest tests pkg/client and pkg/workflow against a whole mesh, which only this service can assemble.
package clienttest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

var errCut = status.Error(codes.Unavailable, "the test cut the connection")

func connect(t *testing.T, options ...grpc.DialOption) *client.Client {
	return connectWith(t, config.Default(), options...)
}

func connectWith(t *testing.T, settings *config.Config, options ...grpc.DialOption) *client.Client {
	t.Parallel()
	settings.Sandboxes.Default, settings.Sandboxes.AllowLocal = "local", true
	settings.Limits.File = units.MiB
	ready := make(chan mesh.Endpoints, 1)
	const freePort = "127.0.0.1:0"
	dev := mesh.Dev{
		DataDir: t.TempDir(), HTTP: freePort, GRPC: freePort, NATS: freePort, Config: settings,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Ready: func(endpoints mesh.Endpoints) { ready <- endpoints },
	}
	meshtest.Go(t, func(ctx context.Context) error {
		defer close(ready)
		return dev.Run(ctx)
	})
	endpoints, ok := <-ready
	require.True(t, ok)
	c, err := client.Dial(endpoints.GRPC, endpoints.Token, options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

func start(t *testing.T, c *client.Client, source string, input any) *runv1.Run {
	workflow, err := c.Register(t.Context(), source)
	require.NoError(t, err)
	run, err := c.Start(t.Context(), client.Ref(workflow), client.StartOptions{Input: input})
	require.NoError(t, err)
	return run
}

const echo = `{name: echo, steps: [{id: same, set: "${{ input }}"}], output: "${{ steps.same }}"}`

func TestStartSurvivesALostReplyWithOneRun(t *testing.T) {
	lost := map[string]bool{}
	c := connect(t, grpc.WithUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			err := invoke(ctx, method, request, reply, conn, options...)
			if (method == runv1.RunService_StartRun_FullMethodName || method == runv1.RunService_WaitRun_FullMethodName) && !lost[method] {
				lost[method] = true
				return errCut
			}
			return err
		}))
	const input = `{"z":9007199254740993,"a":"<b>"}`
	run, err := c.Wait(t.Context(), start(t, c, echo, json.RawMessage(input)).GetId())
	require.NoError(t, err)
	assert.Equal(t, input, run.GetOutput().GetText())
	assert.Len(t, lost, 2)

	var ids []string
	for listed, err := range c.Runs(t.Context(), client.ListOptions{}) {
		require.NoError(t, err)
		ids = append(ids, listed.GetId())
	}
	assert.Equal(t, []string{run.GetId()}, ids)
}

func TestListCrossesPages(t *testing.T) {
	c := connect(t, grpc.WithUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			if list, ok := request.(*runv1.ListRunsRequest); ok {
				list.PageSize = 2
			}
			return invoke(ctx, method, request, reply, conn, options...)
		}))
	var started, listed []string
	for range 5 {
		started = append(started, start(t, c, echo, nil).GetId())
	}
	for run, err := range c.Runs(t.Context(), client.ListOptions{Workflow: "echo"}) {
		require.NoError(t, err)
		listed = append(listed, run.GetId())
	}
	assert.ElementsMatch(t, started, listed)
}

// fragileStream breaks after each event, and after each delta that reaches further than any before.
type fragileStream struct {
	grpc.ClientStream
	furthest *int64
	broken   bool
}

func (s *fragileStream) RecvMsg(message any) error {
	if s.broken {
		return errCut
	}
	if err := s.ClientStream.RecvMsg(message); err != nil {
		return err
	}
	// The stream breaks after the first event that is new.
	reply := message.(*eventv1.WatchRunResponse)
	for i, event := range reply.GetEvents() {
		end := event.GetDeltaStdout().GetOffset() + int64(len(event.GetDeltaStdout().GetData()))
		s.broken = event.GetSeq() > 0 || end > *s.furthest
		if *s.furthest = max(*s.furthest, end); s.broken {
			reply.Events = reply.Events[:i+1]
			break
		}
	}
	return nil
}

func TestWatchGivesEverythingOnceAcrossReconnections(t *testing.T) {
	var furthest int64
	c := connect(t, grpc.WithStreamInterceptor(
		func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			stream, err := open(ctx, desc, conn, method, options...)
			return &fragileStream{ClientStream: stream, furthest: &furthest}, err
		}))
	// The command goes on from each word only when the watcher has seen it.
	gates, large := t.TempDir(), strings.Repeat("x", 100<<10)
	run := start(t, c, `
name: words
steps:
  - id: say
    run: for word in one two; do echo $word; until test -e "$GATES/$word"; do sleep 0.02; done; done
    env: {GATES: "${{ input.gates }}"}
output: ${{ input.large }}
`, map[string]string{"gates": gates, "large": large})

	var (
		last       *eventv1.Event
		stdout     []byte
		connection []error
	)
	options := client.WatchOptions{OnConnection: func(lost error) { connection = append(connection, lost) }}
	for event, err := range c.Watch(t.Context(), run.GetId(), options) {
		require.NoError(t, err)
		if delta := event.GetDeltaStdout(); delta != nil {
			require.EqualValues(t, len(stdout), delta.GetOffset())
			stdout = append(stdout, delta.GetData()...)
			for word := range strings.FieldsSeq(string(stdout)) {
				require.NoError(t, os.WriteFile(filepath.Join(gates, word), nil, 0o600))
			}
			continue
		}
		require.Equal(t, last.GetSeq()+1, event.GetSeq())
		last = event
	}
	assert.Equal(t, "one\ntwo\n", string(stdout))
	assert.Equal(t, `"`+large+`"`, last.GetRunCompleted().GetOutput().GetText(), "a reference is fetched")
	assert.Equal(t, []error{errCut, nil, errCut}, connection[:3])
}

func TestWatchEndsOnARefusal(t *testing.T) {
	var got []codes.Code
	for _, err := range connect(t).Watch(t.Context(), "absent", client.WatchOptions{}) {
		got = append(got, status.Code(err))
	}
	assert.Equal(t, []codes.Code{codes.NotFound}, got)
}

func TestRegisterListsProblems(t *testing.T) {
	_, err := connect(t).Register(t.Context(), "name: typo\nsteps:\n  - {id: a, set: 1, timout: 5s}\n")
	problems := client.Problems(err)
	require.Len(t, problems, 1)
	assert.EqualValues(t, 3, problems[0].GetLine())
	assert.Nil(t, client.Problems(errCut))
}

func TestFilesComeBackAsTheyWent(t *testing.T) {
	c := connect(t)
	for _, size := range []int{0, 256 << 10, 700_001} {
		content := bytes.Repeat([]byte{0, 0xff, '\r'}, size)[:size]
		uploaded, err := c.Upload(t.Context(), "data.bin", bytes.NewReader(content))
		require.NoError(t, err)
		var back bytes.Buffer
		described, err := c.Download(t.Context(), uploaded.GetId(), &back)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(content, back.Bytes()), "%d bytes", size)
		assert.Equal(t, "data.bin", described.GetName())
	}

	_, err := c.Upload(t.Context(), "large.bin", bytes.NewReader(make([]byte, 32<<20)))
	assert.ErrorContains(t, err, "limits.file")
	unreadable := errors.New("the disk failed")
	_, err = c.Upload(t.Context(), "half.bin", io.MultiReader(bytes.NewReader(make([]byte, 300<<10)), iotest.ErrReader(unreadable)))
	assert.ErrorIs(t, err, unreadable)
}

func TestStartAndWaitDecodesExactlyOrSaysHowTheRunEnded(t *testing.T) {
	c := connect(t)
	for _, source := range []string{echo, `{name: fails, steps: [{id: bad, fail: no luck}]}`} {
		_, err := c.Register(t.Context(), source)
		require.NoError(t, err)
	}
	var output map[string]any
	options := client.StartOptions{Input: map[string]int64{"n": 9007199254740993}}
	_, err := c.StartAndWait(t.Context(), "echo", options, &output)
	require.NoError(t, err)
	assert.Equal(t, json.Number("9007199254740993"), output["n"])

	run, err := c.StartAndWait(t.Context(), "echo", options, new(string))
	assert.ErrorContains(t, err, "decode the output of run "+run.GetId())

	_, err = c.StartAndWait(t.Context(), "fails", client.StartOptions{}, nil)
	var ended *client.RunError
	require.ErrorAs(t, err, &ended)
	assert.Equal(t, "bad", ended.Run.GetError().GetStep())
	assert.ErrorContains(t, err, "failed in step bad (failed): no luck")

	_, err = c.Register(t.Context(), `{name: naps, steps: [{id: nap, sleep: 1h}]}`)
	require.NoError(t, err)
	once := client.StartOptions{IdempotencyKey: "once"}
	run, err = c.Start(t.Context(), "naps", once)
	require.NoError(t, err)
	_, err = c.Cancel(t.Context(), run.GetId(), client.CancelOptions{})
	require.NoError(t, err)
	_, err = c.StartAndWait(t.Context(), "naps", once, nil)
	require.ErrorAs(t, err, &ended)
	assert.EqualError(t, err, "run "+run.GetId()+" was cancelled")
}

func TestSignalSurvivesALostReplyWithOneEvent(t *testing.T) {
	lost := false
	c := connect(t, grpc.WithUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			err := invoke(ctx, method, request, reply, conn, options...)
			if method == runv1.RunService_SignalRun_FullMethodName && !lost {
				lost = true
				return errCut
			}
			return err
		}))
	run := start(t, c, `{name: waits, steps: [{id: a, wait: {event: go}}, {id: b, wait: {event: go}}]}`, nil)
	for payload := range 2 {
		_, err := c.Signal(t.Context(), run.GetId(), "go", client.SignalOptions{Payload: payload})
		require.NoError(t, err)
	}
	run, err := c.Wait(t.Context(), run.GetId())
	require.NoError(t, err)
	assert.Equal(t, `{"a":0,"b":1}`, run.GetOutput().GetText())
}
