package workers_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

func TestAResultsFilesMustBeItsTenants(t *testing.T) {
	r := newRig(t)
	objects, err := r.JetStream.ObjectStore(r.ctx, topology.FilesBucket)
	require.NoError(t, err)
	_, err = objects.PutString(r.ctx, filestore.Key("other", "theirs"), "x")
	require.NoError(t, err)
	b := r.connect()
	for message, ids := range map[string][]string{"no such file": {"theirs"}, "the limit is 1000": slices.Repeat([]string{"a"}, 1001)} {
		id := r.call("")
		call := b.call()
		b.result(&workerv1.Result{Id: call.GetId(), Outcome: &workerv1.Result_Json{Json: []byte("1")}, Attachments: ids})
		assert.Contains(t, r.wait(id).GetError().GetMessage(), message)
		b.released(call.GetId())
	}
}

func TestOnlyItsWorkerAsksForACallAndOnlyInFlight(t *testing.T) {
	r := newRig(t)
	b, id := r.connect(), r.call("")
	call := b.call()
	ask := func(id, worker string) codes.Code {
		request := &workerv1.ListRunFilesRequest{Call: &workerv1.HeldCall{Id: id, WorkerId: worker}}
		_, err := workerv1.NewWorkerServiceClient(r.conn).ListRunFiles(meshtest.AsOperator(r.ctx), request)
		return status.Code(err)
	}
	assert.Equal(t, codes.OK, ask(call.GetId(), b.hello.GetId()))
	assert.Equal(t, codes.FailedPrecondition, ask(call.GetId(), "another"))
	assert.Equal(t, codes.FailedPrecondition, ask("run_none.00", b.hello.GetId()))
	assert.Equal(t, codes.InvalidArgument, ask(">.*", b.hello.GetId()))
	b.answer(call.GetId(), "1")
	r.output(id)
	assert.Equal(t, codes.FailedPrecondition, ask(call.GetId(), b.hello.GetId()))
}

func TestAToolMustAskForItsSandbox(t *testing.T) {
	r := newRig(t)
	r.work(client.WorkerOptions{}, client.Handle("work", func(ctx context.Context, call client.ToolCall, _ any) (any, error) {
		return nil, call.Sandbox().WriteFile(ctx, "a", strings.NewReader("a"))
	}))
	assert.Contains(t, r.wait(r.call("")).GetError().GetMessage(), "`sandbox: true`")
}
