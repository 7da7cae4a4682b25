package tenanttest

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	webhookv1 "github.com/runmesh/runmesh/gen/go/runmesh/webhook/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

const setup = `
name: alpha-setup
triggers: [{cron: "0 0 1 1 *"}]
sandbox: {snapshot: true}
agents: {clerk: {model: fake/talker}}
steps:
  - {id: make, run: touch made}
  - {id: talk, agent: clerk, prompt: alpha, conversation: chat}
`

const busy = `
name: alpha-busy
tools: {hold: {worker: alpha-queue, sandbox: true}}
agents: {clerk: {model: fake/holder, tools: [hold]}}
steps:
  - id: all
    parallel:
      - {id: work, agent: clerk, prompt: Go.}
      - {id: good, approval: {message: APPROVAL}}
      - {id: each, map: [1], tolerate: 1, do: [{id: bad, approval: {message: REJECTION}}]}
      - {id: draft, set: 1, review: true}
`

// furnishable is the config that furnish needs.
const furnishable = "workers: {heartbeat_timeout: 10m}\negress: {allow_private: [127.0.0.1/32]}"

const workerID = "worker-0123456789"

// estate has the ids of a tenant's things, by the names that requests use for them.
type estate map[string]string

func (e estate) fill(template string) string {
	return os.Expand(template, func(name string) string { return e[name] })
}

// furnish gives a tenant one of everything. Its two estates differ in their busy run.
func furnish(t *testing.T, owner user) (first, second estate) {
	ctx := t.Context()
	shared := estate{"SNAPSHOT": owner.start(setup, client.StartOptions{}), "KEY": owner.newKey("alpha-spare", viewer, client.KeyOptions{}).keyID}
	owner.output(shared["SNAPSHOT"])
	require.NoError(t, errorOf(owner.PutSecret(ctx, "ALPHA_SECRET", "a secret value", client.SecretOptions{})))

	sandbox, err := owner.CreateSandbox(ctx, &sandboxv1.CreateSandboxRequest{})
	require.NoError(t, err)
	require.NoError(t, errorOf(owner.CreateSandbox(ctx, &sandboxv1.CreateSandboxRequest{Labels: map[string]string{"spare": "yes"}})))
	require.NoError(t, errorOf(sandbox.Run(ctx, client.Command{Script: "echo alpha > note"})))
	process, err := sandboxv1.NewProcessServiceClient(owner.rig.conn).StartProcess(rpc.WithToken(ctx, owner.token),
		&sandboxv1.StartProcessRequest{Id: sandbox.ID, Command: &sandboxv1.Command{Script: "echo alpha; cat; sleep 600", OpenStdin: true}})
	require.NoError(t, err)
	shared["SANDBOX"], shared["PROCESS"] = sandbox.ID, process.GetProcess().GetId()

	endpoint := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(endpoint.Close)
	hook, err := webhookv1.NewWebhookServiceClient(owner.rig.conn).CreateWebhook(rpc.WithToken(ctx, owner.token),
		&webhookv1.CreateWebhookRequest{Url: endpoint.URL, Workflows: []string{"alpha-none"}})
	require.NoError(t, err)
	shared["ENDPOINT"], shared["WEBHOOK"] = endpoint.URL, hook.GetWebhook().GetId()

	worker := owner.work("alpha-queue")
	busyRun := func() estate {
		e := maps.Clone(shared)
		e["FILE"] = owner.upload("alpha.txt")
		e["RUN"] = owner.start(busy, client.StartOptions{Attachments: []string{e["FILE"]}})
		for _, asked := range owner.await(e["RUN"], "approval.requested", 3) {
			name := asked.GetApprovalRequested().GetMessage()
			if name != "APPROVAL" && name != "REJECTION" {
				name = "REVIEW"
			}
			e[name] = asked.GetApprovalRequested().GetId()
		}
		message, err := worker.Recv()
		require.NoError(t, err)
		e["CALL"] = message.GetCall().GetId()
		for agent, err := range owner.Agents(ctx, e["RUN"]) {
			require.NoError(t, err)
			e["AGENT"] = agent.GetId()
		}
		return e
	}
	return busyRun(), busyRun()
}

// work returns the stream of a worker that has been welcomed.
func (u user) work(queue string) workerv1.WorkerService_WorkClient {
	t := u.rig.t
	stream, err := workerv1.NewWorkerServiceClient(u.rig.conn).Work(rpc.WithToken(t.Context(), u.token))
	require.NoError(t, err)
	hello := &workerv1.Hello{Queue: queue, Id: workerID, Connection: 1, Capacity: 2}
	require.NoError(t, stream.Send(&workerv1.WorkRequest{Message: &workerv1.WorkRequest_Hello{Hello: hello}}))
	require.NoError(t, errorOf(stream.Recv()))
	return stream
}
