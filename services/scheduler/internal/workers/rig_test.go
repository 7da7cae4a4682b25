package workers_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/scheduler" //nolint:depguard // This is the package's own service.
)

const patience = time.Minute

// rig is a real scheduler, and a client of it.
type rig struct {
	*meshtest.Mesh
	*client.Client
	t    *testing.T
	ctx  context.Context
	conn *grpc.ClientConn
	stop func()
}

func newRig(t *testing.T, changes ...func(*config.Config)) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{Mesh: meshtest.New(t), t: t, ctx: ctx}
	for _, change := range changes {
		change(r.Config)
	}
	return r.anotherScheduler()
}

func impatient(c *config.Config) { c.Workers.HeartbeatTimeout = units.Duration(2 * time.Second) }

func smallRequests(c *config.Config) {
	c.Limits.RunInput, c.Limits.WorkflowSource = units.KiB, units.KiB
}

func (r rig) anotherScheduler() *rig {
	node, nobody := r.Node(), meshtest.Listen(r.t).Addr().String()
	r.stop = meshtest.Go(r.t, func(ctx context.Context) error {
		return scheduler.Run(ctx, scheduler.Config{Node: node, ModelGateway: nobody, SandboxBroker: nobody})
	})
	var err error
	r.Client, err = client.Dial(node.Listener.Addr().String(), meshtest.Token, meshtest.AsPeer())
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = r.Close() })
	r.conn = meshtest.Dial(r.t, node.Listener)
	return &r
}

// start runs steps that have the tools `work` and `other`, of the queue `q`.
func (r *rig) start(steps string, input any) string {
	_, err := r.Register(r.ctx, "name: w\ntools: {work: {worker: q}, other: {worker: q}}\noutput: ${{ steps.a }}\nsteps: "+steps)
	require.NoError(r.t, err)
	run, err := r.Start(r.ctx, "w", client.StartOptions{Input: input})
	require.NoError(r.t, err)
	return run.GetId()
}

// call runs one call of `work`, whose step has these further keys.
func (r *rig) call(keys string) string {
	return r.start(fmt.Sprintf("[{id: a, tool: work, %s}]", keys), nil)
}

func (r *rig) wait(id string) *runv1.Run {
	run, err := r.Wait(r.ctx, id)
	require.NoError(r.t, err)
	return run
}

func (r *rig) output(id string) string {
	run := r.wait(id)
	require.Nil(r.t, run.GetError())
	return run.GetOutput().GetText()
}

func (r *rig) cancel(id string) {
	_, err := r.Cancel(r.ctx, id, client.CancelOptions{})
	require.NoError(r.t, err)
}

func (r *rig) list(request *workerv1.ListQueuesRequest) (*workerv1.ListQueuesResponse, error) {
	return workerv1.NewWorkerServiceClient(r.conn).ListQueues(meshtest.AsOperator(r.ctx), request)
}

// awaitQueue returns the statistics of `q` once they have these counts.
func (r *rig) awaitQueue(waiting, running int32) (queue *workerv1.Queue) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		reply, err := r.list(&workerv1.ListQueuesRequest{})
		require.NoError(t, err)
		queue = append(reply.GetQueues(), nil)[0]
		assert.Equal(t, [2]int32{waiting, running}, [2]int32{queue.GetWaiting(), queue.GetRunning()})
	}, patience, 10*time.Millisecond)
	return queue
}

// work runs a Go worker, and returns what stops it and gives its error.
func (r *rig) work(options client.WorkerOptions, handlers ...client.Handler) (stop func() error) {
	options.Log = r.Log
	var err error
	end := meshtest.Go(r.t, func(ctx context.Context) error {
		err = r.Work(ctx, "q", options, handlers...)
		return nil
	})
	return func() error {
		end()
		return err
	}
}

// bare is a worker's stream, with nothing but the protocol.
type bare struct {
	workerv1.WorkerService_WorkClient
	t     *testing.T
	hello *workerv1.Hello
	drop  context.CancelFunc
}

func (r *rig) open() *bare {
	ctx, cancel := context.WithCancel(meshtest.AsOperator(r.ctx))
	stream, err := workerv1.NewWorkerServiceClient(r.conn).Work(ctx, grpc.WaitForReady(true))
	require.NoError(r.t, err)
	return &bare{WorkerService_WorkClient: stream, t: r.t, drop: cancel}
}

func (r *rig) greet(hello *workerv1.Hello) *bare {
	b := r.open()
	b.hello = hello
	require.NoError(r.t, b.Send(&workerv1.WorkRequest{Message: &workerv1.WorkRequest_Hello{Hello: hello}}))
	return b
}

// connect returns a new worker with one place.
func (r *rig) connect() *bare {
	return r.reconnect(&bare{hello: &workerv1.Hello{Id: rand.Text()}, drop: func() {}}, nil, nil)
}

func (r *rig) reconnect(old *bare, running, finished []string) *bare {
	old.drop()
	b := r.greet(&workerv1.Hello{
		Queue: "q", Id: old.hello.GetId(), Connection: old.hello.GetConnection() + 1, Capacity: 1, Running: running, Finished: finished,
	})
	require.NotNil(r.t, b.next().GetWelcome())
	return b
}

func (b *bare) next() *workerv1.WorkResponse {
	b.t.Helper()
	response, err := b.Recv()
	require.NoError(b.t, err)
	return response
}

func (b *bare) call() *workerv1.Call {
	b.t.Helper()
	response := b.next()
	require.NotNil(b.t, response.GetCall(), "%v", response)
	return response.GetCall()
}

func (b *bare) released(id string) {
	b.t.Helper()
	response := b.next()
	require.Equal(b.t, id, response.GetRelease().GetId(), "%v", response)
}

func (b *bare) answer(id, text string) {
	b.result(&workerv1.Result{Id: id, Outcome: &workerv1.Result_Json{Json: []byte(text)}})
}

func (b *bare) result(result *workerv1.Result) {
	require.NoError(b.t, b.Send(&workerv1.WorkRequest{Message: &workerv1.WorkRequest_Result{Result: result}}))
}

// end returns the error with which the stream ends.
func (b *bare) end() error {
	for {
		if _, err := b.Recv(); err != nil {
			return err
		}
	}
}
