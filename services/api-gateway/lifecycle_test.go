package apigateway

import (
	"context"
	"io"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

func TestAServiceThatIsDownIsNamedAndItsReturnIsAwaited(t *testing.T) {
	g := start(t, &services{})
	g.do("GET /readyz", nil).text(200)
	g.stops["scheduler"]()
	g.stops["model-gateway"]()

	var calls sync.WaitGroup
	calls.Go(func() {
		_, err := runv1.NewRunServiceClient(g.grpc).GetRun(meshtest.AsOperator(g.ctx), &runv1.GetRunRequest{Id: "r"})
		assert.Equal(t, codes.Unavailable, status.Code(err))
		assert.ErrorContains(t, err, "the scheduler is unavailable")
	})
	assert.Contains(t, g.do("GET /v1/runs/r", nil).text(503), "the scheduler is unavailable")
	calls.Wait()
	assert.Contains(t, g.do("GET /readyz", nil).text(503), `"not ready: scheduler, model-gateway"`)
	g.do("GET /healthz", nil).text(200)

	// The connection is by now in a long pause between two tries.
	g.startService("scheduler")
	g.do("GET /v1/runs/r", nil).text(200)
}

func TestAShutdownEndsWatchesAndWaitsButFinishesAnUpload(t *testing.T) {
	behind, begun, ended := watchedUpload()
	waiting := make(chan struct{})
	behind.watch = watchOf(nil, nil)
	behind.waitRun = func(ctx context.Context) error {
		close(waiting)
		<-ctx.Done()
		return ctx.Err()
	}
	g := start(t, behind)
	later := func(route string, body io.Reader) <-chan reply {
		replies := make(chan reply, 1)
		go func() {
			response, err := g.try(route, body)
			assert.NoError(t, err)
			replies <- response
		}()
		return replies
	}

	stream := g.do("GET /v1/runs/r/stream", nil)
	watch, _ := g.watch("r")
	wait := later("POST /v1/runs/r:wait", nil)
	<-waiting
	body, sender := io.Pipe()
	upload := later("POST /v1/files?name=a", body)
	_, err := sender.Write(randomBytes(1 << 20))
	require.NoError(t, err)
	<-begun

	go g.stop()
	_, err = watch.Recv()
	require.ErrorIs(t, err, rpc.ErrStopping)
	frames, err := io.ReadAll(stream.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Contains(t, string(frames), "shutting down")
	assert.Contains(t, (<-wait).text(503), "shutting down")

	require.NoError(t, sender.Close())
	(<-upload).text(200)
	require.ErrorIs(t, <-ended, io.EOF)
	g.stop()
}
