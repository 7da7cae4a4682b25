package apigateway

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

func TestACallKeepsItsCallerAndItsErrorDetails(t *testing.T) {
	g := start(t, &services{startRun: refuseWithProblems})
	runs, ctx := runv1.NewRunServiceClient(g.grpc), meshtest.AsOperator(g.ctx)
	found, err := runs.GetRun(ctx, &runv1.GetRunRequest{Id: "r"})
	require.NoError(t, err)
	assert.Equal(t, "Bearer "+meshtest.Token, found.GetRun().GetWorkflow())

	_, err = runs.StartRun(ctx, &runv1.StartRunRequest{Workflow: "w"})
	_, want := refuseWithProblems(nil)
	assert.True(t, proto.Equal(status.Convert(want).Proto(), status.Convert(err).Proto()), err)

	_, err = runs.GetRun(g.ctx, &runv1.GetRunRequest{Id: "r"})
	assert.Equal(t, codes.Unauthenticated, status.Code(err))
}

func TestOnlyPublicServicesAreExposed(t *testing.T) {
	g := start(t, &services{})
	reflection, err := reflectionv1.NewServerReflectionClient(g.grpc).ServerReflectionInfo(meshtest.AsOperator(g.ctx))
	require.NoError(t, err)
	require.NoError(t, reflection.Send(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}}))
	listed, err := reflection.Recv()
	require.NoError(t, err)
	var names []string
	for _, service := range listed.GetListServicesResponse().GetService() {
		names = append(names, service.GetName())
	}
	assert.ElementsMatch(t, []string{
		"runmesh.event.v1.EventService", "runmesh.file.v1.FileService", "runmesh.model.v1.ModelService", "runmesh.run.v1.RunService", "runmesh.workflow.v1.WorkflowService",
		"runmesh.agent.v1.AgentService", "runmesh.conversation.v1.ConversationService", "runmesh.key.v1.KeyService", "runmesh.history.v1.HistoryService",
		"runmesh.approval.v1.ApprovalService", "runmesh.secret.v1.SecretService", "runmesh.trigger.v1.TriggerService", "runmesh.worker.v1.WorkerService", "runmesh.webhook.v1.WebhookService",
		"runmesh.sandbox.v1.SandboxService", "runmesh.sandbox.v1.ProcessService", "runmesh.sandbox.v1.SandboxFileService",
		"runmesh.sandbox.v1.DesktopService", "runmesh.sandbox.v1.SnapshotService",
		"grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection", "grpc.reflection.v1alpha.ServerReflection",
	}, names)

	_, err = effectv1.NewEffectServiceClient(g.grpc).Release(rpc.WithToken(g.ctx, g.node.Keys.ServiceToken()), &effectv1.ReleaseRequest{})
	assert.Equal(t, codes.Unimplemented, status.Code(err))
	_, err = grpc_health_v1.NewHealthClient(g.grpc).Check(g.ctx, &grpc_health_v1.HealthCheckRequest{})
	assert.NoError(t, err)
}

func (g *gateway) watch(run string) (stream eventv1.EventService_WatchRunClient, accepted bool) {
	stream, err := eventv1.NewEventServiceClient(g.grpc).WatchRun(meshtest.AsOperator(g.ctx), &eventv1.WatchRunRequest{RunId: run})
	require.NoError(g.t, err)
	header, err := stream.Header()
	require.NoError(g.t, err)
	return stream, header != nil
}

func TestAWatchHasHeadersOnlyIfItIsAccepted(t *testing.T) {
	events := make(chan *eventv1.Event)
	g := start(t, &services{watch: watchOf(events, nil)})
	stream, accepted := g.watch("missing")
	assert.False(t, accepted)
	_, err := stream.Recv()
	assert.Equal(t, codes.NotFound, status.Code(err))

	stream, accepted = g.watch("r")
	assert.True(t, accepted)
	events <- &eventv1.Event{Type: "run.started"}
	close(events)
	message, err := stream.Recv()
	require.NoError(t, err)
	assert.Equal(t, "run.started", message.GetEvents()[0].GetType())
	_, err = stream.Recv()
	assert.ErrorIs(t, err, io.EOF)
}

func TestAWorkersStreamGoesBothWaysUntilAShutdown(t *testing.T) {
	g := start(t, &services{})
	stream, err := workerv1.NewWorkerServiceClient(g.grpc).Work(meshtest.AsOperator(g.ctx))
	require.NoError(t, err)
	for _, id := range []string{"one", "two"} {
		result := &workerv1.Result{Id: id, Outcome: &workerv1.Result_TimedOut{TimedOut: true}}
		require.NoError(t, stream.Send(&workerv1.WorkRequest{Message: &workerv1.WorkRequest_Result{Result: result}}))
		answer, err := stream.Recv()
		require.NoError(t, err)
		assert.Equal(t, id, answer.GetRelease().GetId())
	}
	g.stop()
	_, err = stream.Recv()
	assert.ErrorIs(t, err, rpc.ErrStopping)
}

func TestAnUploadEndsAsItsCallerEndedIt(t *testing.T) {
	behind, begun, ended := watchedUpload()
	g := start(t, behind)
	begin := func(ctx context.Context) filev1.FileService_UploadFileClient {
		stream, err := filev1.NewFileServiceClient(g.grpc).UploadFile(meshtest.AsOperator(ctx))
		require.NoError(t, err)
		require.NoError(t, stream.Send(&filev1.UploadFileRequest{Name: "a"}))
		<-begun
		return stream
	}

	stored, err := begin(g.ctx).CloseAndRecv()
	require.NoError(t, err)
	assert.Equal(t, "f", stored.GetFile().GetId())
	require.ErrorIs(t, <-ended, io.EOF)

	ctx, cancel := context.WithCancel(g.ctx)
	begin(ctx)
	cancel()
	assert.Equal(t, codes.Canceled, status.Code(<-ended))
}
