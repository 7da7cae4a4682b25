// Package backend knows which service serves each public API, and carries calls there.
package backend

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	conversationv1 "github.com/runmesh/runmesh/gen/go/runmesh/conversation/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	secretv1 "github.com/runmesh/runmesh/gen/go/runmesh/secret/v1"
	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/trigger/v1"
	webhookv1 "github.com/runmesh/runmesh/gen/go/runmesh/webhook/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/node"
)

// Mesh is the services behind the gateway.
type Mesh struct {
	Scheduler, SandboxBroker, ModelGateway, EventFanout *Service
}

// APIs lists all that the gateway exposes, over gRPC and REST alike.
func (m *Mesh) APIs() []API {
	return []API{
		expose(m.Scheduler, &workflowv1.WorkflowService_ServiceDesc, workflowv1.NewWorkflowServiceClient, workflowv1.RegisterWorkflowServiceHandlerClient),
		expose(m.Scheduler, &runv1.RunService_ServiceDesc, runv1.NewRunServiceClient, runv1.RegisterRunServiceHandlerClient),
		expose(m.Scheduler, &approvalv1.ApprovalService_ServiceDesc, approvalv1.NewApprovalServiceClient, approvalv1.RegisterApprovalServiceHandlerClient),
		expose(m.Scheduler, &agentv1.AgentService_ServiceDesc, agentv1.NewAgentServiceClient, agentv1.RegisterAgentServiceHandlerClient),
		expose(m.Scheduler, &conversationv1.ConversationService_ServiceDesc, conversationv1.NewConversationServiceClient,
			conversationv1.RegisterConversationServiceHandlerClient),
		expose(m.Scheduler, &historyv1.HistoryService_ServiceDesc, historyv1.NewHistoryServiceClient, historyv1.RegisterHistoryServiceHandlerClient),
		expose(m.Scheduler, &keyv1.KeyService_ServiceDesc, keyv1.NewKeyServiceClient, keyv1.RegisterKeyServiceHandlerClient),
		expose(m.Scheduler, &triggerv1.TriggerService_ServiceDesc, triggerv1.NewTriggerServiceClient, triggerv1.RegisterTriggerServiceHandlerClient),
		expose(m.Scheduler, &workerv1.WorkerService_ServiceDesc, workerv1.NewWorkerServiceClient, workerv1.RegisterWorkerServiceHandlerClient),
		expose(m.SandboxBroker, &secretv1.SecretService_ServiceDesc, secretv1.NewSecretServiceClient, secretv1.RegisterSecretServiceHandlerClient),
		expose(m.SandboxBroker, &filev1.FileService_ServiceDesc, filev1.NewFileServiceClient, filev1.RegisterFileServiceHandlerClient),
		expose(m.SandboxBroker, &sandboxv1.SnapshotService_ServiceDesc, sandboxv1.NewSnapshotServiceClient, sandboxv1.RegisterSnapshotServiceHandlerClient),
		expose(m.SandboxBroker, &sandboxv1.SandboxService_ServiceDesc, sandboxv1.NewSandboxServiceClient, sandboxv1.RegisterSandboxServiceHandlerClient),
		expose(m.SandboxBroker, &sandboxv1.ProcessService_ServiceDesc, sandboxv1.NewProcessServiceClient, sandboxv1.RegisterProcessServiceHandlerClient),
		expose(m.SandboxBroker, &sandboxv1.SandboxFileService_ServiceDesc, sandboxv1.NewSandboxFileServiceClient,
			sandboxv1.RegisterSandboxFileServiceHandlerClient),
		expose(m.SandboxBroker, &sandboxv1.DesktopService_ServiceDesc, sandboxv1.NewDesktopServiceClient, sandboxv1.RegisterDesktopServiceHandlerClient),
		expose(m.ModelGateway, &modelv1.ModelService_ServiceDesc, modelv1.NewModelServiceClient, modelv1.RegisterModelServiceHandlerClient),
		expose(m.EventFanout, &eventv1.EventService_ServiceDesc, eventv1.NewEventServiceClient, eventv1.RegisterEventServiceHandlerClient),
		expose(m.EventFanout, &webhookv1.WebhookService_ServiceDesc, webhookv1.NewWebhookServiceClient, webhookv1.RegisterWebhookServiceHandlerClient),
	}
}

// API is one public gRPC service.
type API struct {
	// AddRoutes adds its generated REST routes.
	AddRoutes func(context.Context, *runtime.ServeMux) error
	// Owner is the service that serves it.
	Owner *Service

	description *grpc.ServiceDesc
}

// SingleRequestMethods returns the full names of its methods, but for those that take a stream of requests.
func (a API) SingleRequestMethods() (names []string) {
	for _, method := range a.description.Methods {
		names = append(names, "/"+a.description.ServiceName+"/"+method.MethodName)
	}
	for _, stream := range a.description.Streams {
		if !stream.ClientStreams {
			names = append(names, "/"+a.description.ServiceName+"/"+stream.StreamName)
		}
	}
	return names
}

func expose[Client any](
	owner *Service, description *grpc.ServiceDesc,
	newClient func(grpc.ClientConnInterface) Client, addRoutes func(context.Context, *runtime.ServeMux, Client) error,
) API {
	return API{
		AddRoutes:   func(ctx context.Context, mux *runtime.ServeMux) error { return addRoutes(ctx, mux, newClient(owner)) },
		Owner:       owner,
		description: description,
	}
}

// Connect starts to connect to each service, and waits for none. The gateway is shutting down
// once serving ends.
func Connect(serving context.Context, from *node.Node, scheduler, sandboxBroker, modelGateway, eventFanout string) (*Mesh, error) {
	var failures error
	connect := func(name, address string) *Service {
		replicas, err := from.Reach(name, address)
		failures = errors.Join(failures, err)
		return &Service{name, replicas, serving}
	}
	m := &Mesh{
		Scheduler:     connect(node.Scheduler, scheduler),
		SandboxBroker: connect(node.SandboxBroker, sandboxBroker),
		ModelGateway:  connect(node.ModelGateway, modelGateway),
		EventFanout:   connect(node.EventFanout, eventFanout),
	}
	if failures != nil {
		m.Close()
		return nil, failures
	}
	return m, nil
}

func (m *Mesh) services() []*Service {
	return []*Service{m.Scheduler, m.SandboxBroker, m.ModelGateway, m.EventFanout}
}

// Unhealthy names the services that do not pass their health check before ctx ends.
func (m *Mesh) Unhealthy(ctx context.Context) []string {
	services := m.services()
	names := make([]string, len(services))
	var checks sync.WaitGroup
	for i, service := range services {
		checks.Go(func() {
			if !service.healthy(ctx) {
				names[i] = service.name
			}
		})
	}
	checks.Wait()
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// Close drops the connections.
func (m *Mesh) Close() {
	for _, service := range m.services() {
		if service.replicas != nil {
			service.replicas.Close()
		}
	}
}
